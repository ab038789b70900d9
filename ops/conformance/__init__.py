"""Runs the connector protocol's contract against a connector that somebody else wrote."""
