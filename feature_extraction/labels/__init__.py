"""Labels for records, from a table that a user supplies. `labeller.Labeller` is the way in."""
