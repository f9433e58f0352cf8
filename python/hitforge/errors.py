"""What can go wrong. The messages are those of the command, with keyword arguments for its options."""

import inspect
import warnings
from collections.abc import Mapping

from hitforge import _native


class Error(Exception):
    """Any failure that hitforge reports. Damaged data within an event is none: it is a row of `Faults`."""

    def __str__(self) -> str:
        return _native.printable(self._message())

    def _message(self) -> str:
        return super().__str__()


class UsageError(Error, ValueError):
    """An argument or a setting is wrong."""


class InputError(Error):
    """An event file cannot be read."""


class RemoteError(InputError):
    """A server does not give an event file. That is no damage, and the same job may succeed later."""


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

    def _message(self) -> str:
        reasons = "".join(f"\n  {path}: {reason}" for path, reason in self.failures.items())
        return f"{len(self.failures)} of the inputs failed; the others are done, and a rerun keeps them:{reasons}"


class HitforgeWarning(UserWarning):
    """What the command's closing summary calls to attention."""


def _warn(message: str) -> None:
    """Raise a warning at the line of the user's code that called the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "hitforge":
        frame, level = frame.f_back, level + 1
    warnings.warn(_native.printable(message), HitforgeWarning, stacklevel=level)
