"""A profile is a running summary of one subject, such as a source at one service.

A *view* says which profiles there are, what they count, and which features follow from the counts.
A *reading* is a copy of a profile, taken when it has doubled or some time after it has changed.
"""
