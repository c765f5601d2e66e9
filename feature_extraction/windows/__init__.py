"""What else was going on: the features that look back over earlier connections."""
