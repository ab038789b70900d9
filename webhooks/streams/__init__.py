"""The optional ways out for events. Each library is imported only once its setting is used."""
