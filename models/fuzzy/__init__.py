"""Fuzzy if-then rules, found by a particle swarm."""
