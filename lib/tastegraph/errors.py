"""The errors that a user is meant to see."""

TOO_MANY_PLAYS = "A sum of plays passes 2^63. Check the input's counts."
TRANSIENT_FAILURE = (
    r"(?i)Timeout\w*(?:Exception|Error)|timed out|Timeout was reached|Socket\w*Exception|Connect\w*Exception"
    r"|Connection (?:reset|refused)|UnknownHost|NETWORK_CONNECTION|Service ?Unavailable|Slow_?Down|Input/output error"
)
"""Matches the error text of a file system or network that failed, whatever the state of the file."""


class UserError(Exception):
    """A mistake in the input, the settings or the set-up. The message says what is wrong, where, and what to do."""


class TooLittleData(UserError):
    """A model has nothing to learn from. In a run, its job is skipped, with the message as the reason."""


class DamagedFileError(UserError):
    """A file that tastegraph wrote is empty or truncated."""


class ExecutionError(Exception):
    """Spark, a worker process or a file system failed. The message gives the cause, and a retry may succeed."""
