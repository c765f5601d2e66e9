"""The parts of detectors.py. Each yields named figures for one seed."""
