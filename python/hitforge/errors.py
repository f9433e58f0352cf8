"""What can go wrong. The messages are those of the command."""

from collections.abc import Mapping


class Error(Exception):
    """Any failure that hitforge reports. Damaged data within an event is none: it is a row of `Faults`."""


class UsageError(Error, ValueError):
    """An argument or a setting is wrong."""


class InputError(Error):
    """An event file cannot be read."""


class OutputError(Error):
    """The output cannot be written."""


class ConditionsError(Error):
    """The conditions are missing, cannot be read, or do not suit the data."""


class DataError(Error):
    """A fault lost data, and the job is strict."""


class DeviceError(Error):
    """The GPU cannot be used, or has failed."""


class DatasetError(Error):
    """Some inputs of a dataset failed. The others are done. `failures` has the reason for each, by its path."""

    def __init__(self, failures: Mapping[str, str]) -> None:
        super().__init__(dict(failures))
        self.failures = dict(failures)

    def __str__(self) -> str:
        reasons = "".join(f"\n  {path}: {reason}" for path, reason in self.failures.items())
        return f"{len(self.failures)} of the inputs failed; the others are done, and a rerun keeps them:{reasons}"


class HitforgeWarning(UserWarning):
    """What the command's closing summary calls to attention."""
