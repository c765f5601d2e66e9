"""The one exception that users are meant to see."""


class InputError(Exception):
    """A file, setting or interface cannot be used. The message is one line: what, and why."""
