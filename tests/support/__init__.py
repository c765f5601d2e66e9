"""Builders and data shared by the tests."""
