"""Fuzzes the parsers. A target takes bytes, and raises if they are mishandled."""
