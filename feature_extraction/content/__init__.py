"""Payloads to the thirteen content features. Only counts leave this package."""
