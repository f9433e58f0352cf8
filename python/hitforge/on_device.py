"""Results that stay on the device that made them, for torch, CuPy and others to take through DLPack."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hitforge._native import DeviceArray
from hitforge.events import _Running

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class DeviceCollection:
    """The rows of one collection in all events of a batch. `collection["energy"]` is one of its `fields`."""

    offsets: DeviceArray
    """The first row of each event, and then the number of rows."""
    fields: dict[str, DeviceArray]
    """An array for each. That of a list, such as `adcs`, has the values of all rows."""
    list_offsets: dict[str, DeviceArray]
    """For each field that is a list, the first value of each row, and then the end of the last."""

    def __getitem__(self, field: str) -> DeviceArray:
        return self.fields[field]


@dataclass(frozen=True)
class DeviceBatch:
    """Some events. `batch["RecHitEB"]` is one of its `collections`."""

    events: pa.RecordBatch
    """The events' own columns and their faults, on the host."""
    collections: dict[str, DeviceCollection]

    def __getitem__(self, collection: str) -> DeviceCollection:
        return self.collections[collection]


class DeviceEvents(_Running):
    """The events of a running job, as a `DeviceBatch` at a time. It stops as `Events` does.

    A batch's memory is reused once all its arrays, and all tensors that were made of them, are gone, and the work that
    was queued on the card until then is done.
    """

    def __next__(self) -> DeviceBatch:
        events, found = self._advance()
        collections = {}
        for name, offsets, fields in found:
            values = {field: array for field, _, array in fields}
            list_offsets = {field: array for field, array, _ in fields if array is not None}
            collections[name] = DeviceCollection(offsets, values, list_offsets)
        return DeviceBatch(events, collections)
