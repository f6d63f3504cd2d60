"""The one error type that callers catch."""


class KgLnnError(Exception):
    """Bad input or an impossible request. The message is one line and names the cause."""


def underlying(error: BaseException) -> BaseException:
    """A compiled kernel reports Ctrl-C, or any other signal, as a SystemError."""
    cause: BaseException | None = error
    while isinstance(cause, SystemError):
        cause = cause.__cause__ or cause.__context__
    return cause if isinstance(cause, KeyboardInterrupt | SystemExit) else error
