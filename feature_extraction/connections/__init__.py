"""Packets to connections, and the decision of when each is written as a record."""
