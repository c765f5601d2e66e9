"""The parts of `alerts.py`."""
