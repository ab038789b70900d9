"""The provider contract, provider accounts and the drivers."""
