"""What a running service tells Prometheus, and the faults that make it unready."""
