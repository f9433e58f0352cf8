"""Local reconstruction of the CMS calorimeters and strip tracker, with the same bits on every CPU and GPU.

    import hitforge

    events = hitforge.reconstruct("RAW.root", conditions="global_tag.db").to_awkward()
    print(events.RecHitEB.energy)

`Job` has every option. `hitforge.steps` runs single algorithms on NumPy arrays, `hitforge.ids` decodes detector ids,
and `hitforge.dask` spreads a dataset over a cluster.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from hitforge._native import VERSION, DeviceArray
from hitforge.comparison import Differences, compare
from hitforge.conditions import Conditions, records
from hitforge.errors import (
    ConditionsError,
    DataError,
    DatasetError,
    DeviceError,
    Error,
    HitforgeWarning,
    InputError,
    OutputError,
    RemoteError,
    UsageError,
)
from hitforge.events import Count, Events, Outcome
from hitforge.extraction import Extracted, ExtractedRaw, extract
from hitforge.job import Job, count_events, reconstruct, simulate, verify
from hitforge.on_device import DeviceBatch, DeviceCollection, DeviceEvents
from hitforge.pedestals import FlaggedChannel, PedestalOutcome, PedestalPart

__version__ = VERSION
__all__ = [
    "Conditions",
    "ConditionsError",
    "Count",
    "DataError",
    "DatasetError",
    "DeviceArray",
    "DeviceBatch",
    "DeviceCollection",
    "DeviceError",
    "DeviceEvents",
    "Differences",
    "Error",
    "Events",
    "Extracted",
    "ExtractedRaw",
    "FlaggedChannel",
    "HitforgeWarning",
    "InputError",
    "Job",
    "Outcome",
    "OutputError",
    "PedestalOutcome",
    "PedestalPart",
    "RemoteError",
    "UsageError",
    "compare",
    "count_events",
    "extract",
    "reconstruct",
    "records",
    "simulate",
    "verify",
]

if TYPE_CHECKING:
    from hitforge import dask as dask
    from hitforge import ids as ids
    from hitforge import steps as steps
else:

    def __getattr__(name: str) -> ModuleType:
        """Import these modules when they are first used, so that the command starts without NumPy."""
        if name in ("dask", "ids", "steps"):
            return importlib.import_module(f"hitforge.{name}")
        raise AttributeError(f"module 'hitforge' has no attribute {name!r}")
