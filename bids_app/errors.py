"""The mistakes a user can make. Their messages are shown as they are, with no traceback."""


class InputError(ValueError):
    """An input cannot be used (exit status 1). The message gives the file, the cause and the remedy."""


class UsageError(InputError):
    """The command was called wrongly (exit status 2)."""
