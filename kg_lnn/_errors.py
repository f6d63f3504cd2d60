"""The one error type that callers catch."""


class KgLnnError(Exception):
    """Bad input or an impossible request. The message is one line and names the cause."""
