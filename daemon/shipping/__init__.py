"""How the shipped model is made: `python -m wirewren.daemon.shipping DATA` rebuilds it."""
