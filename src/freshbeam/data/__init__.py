"""Recordings: reading them, checking them, and caching their frames."""
