"""The staff's pages. They have no rules of their own: every action calls the API's operation."""
