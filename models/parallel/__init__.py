"""Map and reduce, in this thread, on all cores or on Spark.

*Workers* run tasks. A task puts large arrays on a *shelf* and returns a handle, so that only
summaries come back. *Shards* are the parts of a data set, each loaded by the task that needs it.
"""
