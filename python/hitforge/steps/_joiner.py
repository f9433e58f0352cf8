"""Joins Arrow arrays without nulls into one of awkward's layouts."""

from typing import Any, Protocol

import awkward as ak
import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from hitforge.errors import UsageError

# Room beyond the expected size. What is never filled takes no memory.
_MARGIN = 1.25


class Joiner(Protocol):
    """Copies arrays of one type end to end as they come, so that the memory of each can serve for the next."""

    def add(self, array: pa.Array, share: float) -> None:
        """Append an array. With it, about `share` of the whole is there."""

    def layout(self) -> ak.contents.Content:
        """All of them as one."""


def joiner(kind: pa.DataType) -> Joiner:
    """A joiner for numbers, or for lists and structs of them."""
    if pa.types.is_list(kind):
        return _Lists(kind)
    return _Structs(kind) if pa.types.is_struct(kind) else _Numbers()


class _Numbers:
    def __init__(self) -> None:
        self._room: NDArray[Any] = np.empty(0)
        self.values = self._room

    def grow(self, count: int, dtype: DTypeLike, share: float) -> NDArray[Any]:
        """Give `count` more places to fill."""
        start, end = len(self.values), len(self.values) + count
        if end > len(self._room) or start == 0:
            self._room = np.empty(int(_MARGIN * end / share), dtype)
            self._room[:start] = self.values
        self.values = self._room[:end]
        return self.values[start:]

    def add(self, array: pa.Array, share: float) -> None:
        values = array.to_numpy(zero_copy_only=False)
        self.grow(len(values), values.dtype, share)[:] = values

    def layout(self) -> ak.contents.Content:
        return ak.contents.NumpyArray(self.values)


class _Lists:
    def __init__(self, kind: pa.ListType) -> None:
        self._offsets, self._rows = _Numbers(), joiner(kind.value_type)
        self._offsets.grow(1, np.int32, 1)[:] = 0

    def add(self, array: pa.Array, share: float) -> None:
        offsets = array.offsets.to_numpy()
        shift = int(self._offsets.values[-1]) - int(offsets[0])
        if shift + int(offsets[-1]) >= 2**31:
            raise UsageError("the results would have 2^31 rows or more: split the call")
        np.add(offsets[1:], shift, out=self._offsets.grow(len(array), np.int32, share))
        self._rows.add(array.flatten(), share)

    def layout(self) -> ak.contents.Content:
        return ak.contents.ListOffsetArray(ak.index.Index32(self._offsets.values), self._rows.layout())


class _Structs:
    def __init__(self, kind: pa.StructType) -> None:
        self._fields = {field.name: joiner(field.type) for field in kind}

    def add(self, array: pa.Array, share: float) -> None:
        for name, field in self._fields.items():
            field.add(array.field(name), share)

    def layout(self) -> ak.contents.Content:
        return ak.contents.RecordArray([field.layout() for field in self._fields.values()], list(self._fields))
