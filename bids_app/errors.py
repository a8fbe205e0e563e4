"""The mistakes a user can make.

Their messages are shown as they are, with no traceback.
"""


class InputError(ValueError):
    """An input cannot be used (exit status 1).

    The message gives the file, the cause and the remedy.
    """


class UsageError(InputError):
    """The command was called wrongly (exit status 2)."""


class TooFewError(InputError):
    """The cohort is too small for an analysis.

    One that was not asked for by name is then left out, not failed.
    """
