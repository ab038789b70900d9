"""The project: settings, URLs, the command line and the embedded database."""
