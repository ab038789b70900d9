"""The tour. Each part tells one story through the API, and checks the provider's books."""
