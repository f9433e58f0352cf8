"""What a pedestal run showed."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, cast

from hitforge.events import Outcome


class PedestalPart(NamedTuple):
    """Channels that are each other's peers, such as `EB gain 12` or `HF QIE10`."""

    name: str
    measured: int
    """The channels that got constants."""
    too_few: int
    """Those that had data, but too few for constants."""
    pedestal: float | None
    """The median of their pedestals in ADC counts, if any was measured."""
    noise: float | None
    """The same of their noise."""
    signals: float
    """The share of their frames that was left out for a signal."""


class FlaggedChannel(NamedTuple):
    """A row of the folder's `flagged.csv`."""

    detector: str
    det_id: int
    channel: str
    """Its place in words, such as `HF ieta 29 iphi 1 depth 1`."""
    flaw: str
    """`dead`, `stuck` or `noisy`."""
    reason: str


@dataclass(frozen=True)
class PedestalOutcome(Outcome):
    """What `Job.pedestals` did and found. `Conditions(folder).read(record)` gives the constants."""

    records: list[str]
    """The names of those that were written."""
    parts: list[PedestalPart] = field(repr=False)
    flagged: list[FlaggedChannel] = field(repr=False)

    @classmethod
    def _parse(cls, text: str) -> Self:
        plain = super()._parse(text)
        return replace(
            plain,
            parts=[PedestalPart(**part) for part in cast("list[Any]", plain.parts)],
            flagged=[FlaggedChannel(**channel) for channel in cast("list[Any]", plain.flagged)],
        )
