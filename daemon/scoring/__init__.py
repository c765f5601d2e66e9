"""The scoring half of a service: batches in, alerts out, and the state between them.

A *watch* follows one sensor. It keeps episodes for each of the sensor's *streams*: its live
traffic, which outlasts restarts, and each reading of captures. A *watchlist* holds the watches of
one partition, and is what a checkpoint stores.
"""
