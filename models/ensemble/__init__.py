"""The three detectors, weighed into one calibrated, cost-sensitive verdict."""
