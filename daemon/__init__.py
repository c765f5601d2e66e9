"""The running program: episodes, alerts, reports and the command line."""
