"""The long-running commands. One loop serves them all, and a *role* does the work in each."""
