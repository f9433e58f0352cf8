"""The manifest of a dataset: what it is made from, and how. A part is done when its file exists."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import pyarrow.parquet as pq

from hitforge.errors import UsageError

# Readers of Parquet datasets pass over names that start with `_` or `.`.
MANIFEST = "_manifest.json"
_VERSION = 1


@dataclass
class Part:
    """A range of one input's events."""

    name: str
    """Its file in the dataset's folder. A part in which no event was selected has none."""
    entries: tuple[int, int] | None
    """Its first event and the one after its last, or `None` for all of a damaged input that is salvaged."""
    events: int | None = None
    """The number of events that were written, or `None` if it is not done."""
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # JSON gives it back as a list.
        self.entries = self.entries and (self.entries[0], self.entries[1])


@dataclass
class Input:
    """An event file, and the parts that are made of it."""

    number: int
    fingerprint: str | None = None
    parts: list[Part] = field(default_factory=list)
    failure: str | None = None


@dataclass
class Dataset:
    """A folder of Parquet parts, as its manifest describes it."""

    folder: Path
    settings: dict[str, Any]
    """All that decides the events and their bits, with hashes in place of whatever is large."""
    inputs: dict[str, Input]
    """By path."""

    @property
    def files(self) -> list[Path]:
        """The parts that are done, in the order of their events."""
        return [self.folder / part.name for part in self._parts() if part.events]

    @property
    def events(self) -> int:
        """The number of events in them."""
        return sum(part.events or 0 for part in self._parts())

    @property
    def is_complete(self) -> bool:
        """Whether every event of every input is done."""
        planned = all(source.fingerprint and not source.failure for source in self.inputs.values())
        return planned and all(part.events is not None for part in self._parts())

    def _parts(self) -> Iterator[Part]:
        return (part for source in self.inputs.values() for part in source.parts)

    @classmethod
    def _open(cls, folder: Path, settings: dict[str, Any]) -> Self:
        """The dataset in a folder, or a new one. Refuses one that was made with other settings."""
        path = folder / MANIFEST
        if not path.exists():
            if any(folder.glob("*.parquet")):
                raise UsageError(f"{folder} has Parquet files and no {MANIFEST}: choose another folder")
            return cls(folder, settings, {})
        try:
            stored = json.loads(path.read_bytes())
            inputs = {
                name: Input(**source | {"parts": [Part(**part) for part in source["parts"]]})
                for name, source in stored["inputs"].items()
            }
            different = [key for key in settings if stored["settings"].get(key) != settings[key]]
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{path} is damaged ({error!r}): choose another folder") from error
        dataset = cls(folder, settings, inputs)
        dataset._find_parts()
        if not different:
            return dataset
        if not dataset.files:
            return cls(folder, settings, {})
        raise UsageError(
            f"the parts in {folder} were made with other {' and '.join(different)}: "
            "use the same, or choose another folder"
        )

    def _find_parts(self) -> None:
        for part in self._parts():
            if part.events != 0:
                part.events = _count_rows(self.folder / part.name)

    def _save(self) -> None:
        inputs = {path: asdict(source) for path, source in self.inputs.items()}
        state = {"version": _VERSION, "complete": self.is_complete, "events": self.events}
        hidden = self.folder / f".{MANIFEST}.{os.getpid()}.part"
        with hidden.open("w") as file:
            json.dump(state | {"settings": self.settings, "inputs": inputs}, file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        hidden.replace(self.folder / MANIFEST)


def _count_rows(path: Path) -> int | None:
    """The events in a part, or `None` if it has to be made."""
    try:
        return pq.read_metadata(path).num_rows or None
    except (OSError, ValueError):
        return None
