"""The forms that arguments may take, and their way to the compiled half."""

import functools
import json
import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeAlias

from hitforge import _native
from hitforge.errors import UsageError, _warn

File: TypeAlias = str | os.PathLike[str]
Files: TypeAlias = File | Iterable[File]
Names: TypeAlias = str | Iterable[str]
Config: TypeAlias = Mapping[str, Any] | File | None
Time: TypeAlias = str | int | datetime | None


def files(given: Files) -> tuple[str, ...]:
    """One name or several."""
    return (os.fspath(given),) if isinstance(given, str | os.PathLike) else tuple(os.fspath(one) for one in given)


def names(given: Names) -> tuple[str, ...]:
    """Several words, which one string separates by commas."""
    return tuple(filter(None, map(str.strip, given.split(",")))) if isinstance(given, str) else tuple(given)


def time(given: Time) -> str | None:
    """A time as the command takes it."""
    if isinstance(given, datetime):
        return given.isoformat()
    return None if given is None else str(given)


def within(name: str, value: int | None, least: int, most: int = 2**63) -> None:
    """Refuse a count that is out of its range."""
    if value is not None and not least <= value <= most:
        raise UsageError(f"{name} is {value}: it must be at {f'least {least}' if value < least else f'most {most}'}")


def when(run: int | None, lumi: int, given: Time) -> tuple[int | None, int, str | None]:
    """The event whose conditions are wanted."""
    within("run", run, 0, 2**32 - 1)
    within("lumi", lumi, 0, 2**32 - 1)
    return run, lumi, time(given)


def changes(preset: str | None, config: Config) -> _native.Changes:
    """A preset, with the keys of a mapping or of a TOML file."""
    if config is None or isinstance(config, Mapping):
        return _native.Changes(preset, [], json.dumps(dict(config or {}), default=_plain))
    return _native.Changes(preset, [config], "{}")


def _plain(value: Any) -> object:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise UsageError(f"config cannot hold {value!r}: give numbers, booleans, words or lists")


def device(name: str) -> _native.Device:
    """An open device, with a warning for each GPU that `auto` passed over."""
    opened = open_device(name, os.getpid())
    for reason in opened.passed_over:
        _warn(reason)
    return opened


@functools.cache
def open_device(name: str, process: int) -> _native.Device:
    """It stays open, because starting a GPU takes longer than most steps. A forked process cannot use its parent's."""
    return _native.Device(name)
