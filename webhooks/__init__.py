"""Endpoints, signing and delivery: how events leave."""
