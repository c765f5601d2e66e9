"""What is usual at a site, learned from its traffic: who uses what, how many do, and since when.

`sightings` is the way in. It holds each record against the habits, and adds it to them.
"""
