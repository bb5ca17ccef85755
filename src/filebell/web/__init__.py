"""The REST API, signing in, signed downloads and the console."""
