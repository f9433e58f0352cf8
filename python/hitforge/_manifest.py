"""The manifest of a dataset: what it is made from, and how. A part is done when its file exists and is sound."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from hitforge import _native
from hitforge.errors import UsageError

# Readers of Parquet datasets pass over names that start with `_` or `.`, or else take those that end in `.parquet`.
MANIFEST = "_manifest.json"
_WITHHELD = "_{}.withheld"
_VERSION = 1


@dataclass
class Part:
    """A range of one input's events."""

    name: str
    """Its file in the dataset's folder. A part in which no event was selected has none."""
    entries: tuple[int, int] | None
    """Its first event and the one after its last, or `None` for all of a damaged input that is salvaged."""
    events: int | None = None
    """The number of events in its file, or `None` if it is not done or is withheld."""
    warnings: list[str] = field(default_factory=list)
    bookmark: tuple[int, int] | None = None
    """An event at its start or shortly before, and where that is in the input."""
    unused: dict[str, bool] = field(default_factory=dict)
    """What it had no use for, and whether that fails the dataset if no other part has."""

    def __post_init__(self) -> None:
        # JSON gives them back as lists.
        self.entries = self.entries and (self.entries[0], self.entries[1])
        self.bookmark = self.bookmark and (self.bookmark[0], self.bookmark[1])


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
    checks: list[str] = field(default_factory=list)
    """Those of `strict=True` and `allow_unmatched=False` under which all parts were made."""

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
    def _open(cls, folder: Path, settings: dict[str, Any], checks: list[str]) -> Self:
        """The dataset in a folder, or a new one. Refuses one that was made with other settings, or fewer checks."""
        path, new = folder / MANIFEST, cls(folder, settings, {}, checks)
        if not path.exists():
            if any(folder.glob("*.parquet")):
                raise UsageError(f"{folder} has Parquet files and no {MANIFEST}: choose another folder")
            return new
        try:
            stored = json.loads(path.read_bytes())
            inputs = {
                name: Input(**source | {"parts": [Part(**part) for part in source["parts"]]})
                for name, source in stored["inputs"].items()
            }
            differences = [f"with other {key}" for key in settings if stored["settings"].get(key) != settings[key]]
            differences += [f"without {check}" for check in checks if check not in stored.get("checks", [])]
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{path} is damaged ({error!r}): choose another folder") from error
        dataset = cls(folder, settings, inputs, checks)
        if not differences:
            return dataset
        if any(map(dataset._has_files, inputs.values())):
            raise UsageError(
                f"the parts in {folder} were made {' and '.join(differences)}: use the same, or choose another folder"
            )
        for source in inputs.values():
            dataset._forget(source)
        return new

    def _has_files(self, source: Input) -> bool:
        return any((self.folder / part.name).exists() for part in source.parts)

    def _withheld(self, part: Part) -> Path:
        return self.folder / _WITHHELD.format(part.name)

    def _withhold(self, source: Input) -> None:
        """Hide an input's parts from readers, who would take them for all of it, and keep them for a rerun."""
        for part in source.parts:
            if part.events:
                with suppress(FileNotFoundError):
                    (self.folder / part.name).replace(self._withheld(part))
                part.events = None

    def _restore(self, source: Input) -> None:
        for part in source.parts:
            if not (self.folder / part.name).exists():
                with suppress(FileNotFoundError):
                    self._withheld(part).replace(self.folder / part.name)

    def _forget(self, source: Input) -> None:
        """Remove the withheld parts of an input, which no rerun can use."""
        for part in source.parts:
            self._withheld(part).unlink(missing_ok=True)

    def _save(self) -> None:
        inputs = {path: asdict(source) for path, source in self.inputs.items()}
        state = {"version": _VERSION, "complete": self.is_complete, "events": self.events, "checks": self.checks}
        text = json.dumps(state | {"settings": self.settings, "inputs": inputs}, indent=1)
        _native.write_manifest(self.folder / MANIFEST, text)
