"""Writes events as a NanoAOD-like tree. The compiled half calls it, and gives the file its name when it is complete.

Such a tree has only numbers, and flat lists of them that share a counter. So a field that is an array becomes a branch
for each element, a field that is a list becomes a collection of its own, and a text becomes its CRC-32.
"""

import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot
from numpy.typing import NDArray

from hitforge import _native

# Events are gathered up to this size, and then make one basket in each branch.
_BUFFER_BYTES = 32 << 20
# A batch of small events holds far more memory than its values take, so this many are copied into one.
_LOOSE_BATCHES = 64


def has_key(path: Path, key: str) -> bool:
    """Whether a ROOT file has an object of this name. Any other file raises an exception."""
    with path.open("rb") as file:
        return key in uproot.open(file)


class Tree:
    """The tree `Events` in the open, empty file `descriptor`, with the columns of the table `empty`."""

    def __init__(self, descriptor: int, empty: _native.Table) -> None:
        self._sink = os.fdopen(os.dup(descriptor), "r+b")
        self._file = uproot.recreate(self._sink, compression=uproot.ZSTD(1))
        self._batches: list[pa.RecordBatch] = []
        self._joined = 0
        self._bytes = 0
        self._labels: dict[str, dict[int, str]] = {}
        branches = self._branches(pa.record_batch(empty))
        self._tree = self._file.mktree("Events", {name: ak.type(array).content for name, array in branches.items()})

    def write(self, table: _native.Table) -> None:
        """Append some events."""
        self._batches.append(pa.record_batch(table))
        self._bytes += self._batches[-1].nbytes
        if self._bytes >= _BUFFER_BYTES:
            self._flush()
        elif len(self._batches) - self._joined == _LOOSE_BATCHES:
            self._batches[self._joined :] = [pa.concat_batches(self._batches[self._joined :])]
            self._joined += 1

    def finish(self, key: str, metadata: str) -> None:
        """Store the metadata under `key`, and close the file."""
        self._flush()
        self._file[key] = metadata
        self._file["labels"] = json.dumps(self._labels)
        self._file.close()
        self._sink.close()

    def _flush(self) -> None:
        if self._batches:
            joined = pa.concat_batches(self._batches)
            self._batches.clear()
            self._joined = self._bytes = 0
            self._tree.extend(self._branches(joined))

    def _branches(self, events: pa.RecordBatch) -> dict[str, ak.Array]:
        branches: dict[str, ak.Array] = {}
        for name, column in zip(events.schema.names, events.columns, strict=True):
            if pa.types.is_list(column.type):
                branches.update(self._collection(name, column))
            else:
                branches[name] = ak.from_numpy(column.to_numpy(zero_copy_only=False))
        return branches

    def _collection(self, name: str, events: pa.ListArray) -> Iterator[tuple[str, ak.Array]]:
        rows, offsets, fields = events.flatten(), _offsets(events), {}
        for field, values in zip((field.name for field in rows.type), rows.flatten(), strict=True):
            if pa.types.is_fixed_size_list(values.type):
                matrix = values.flatten().to_numpy().reshape(-1, values.type.list_size)
                fields.update({f"{field}{index}": column for index, column in enumerate(matrix.T)})
            elif pa.types.is_list(values.type):
                title, starts = field[0].upper() + field[1:], _offsets(values)
                fields[f"n{title}"] = np.diff(starts).astype(np.int32)
                yield name + title, _lists(starts[offsets], ak.contents.NumpyArray(values.flatten().to_numpy()))
            elif pa.types.is_string(values.type):
                fields[field] = self._codes(f"{name}_{field}", values)
            else:
                fields[field] = values.to_numpy(zero_copy_only=False)
        yield name, _lists(offsets, ak.to_layout(ak.zip(fields)))

    def _codes(self, branch: str, texts: pa.StringArray) -> NDArray[Any]:
        encoded = texts.dictionary_encode()
        labels = {zlib.crc32(text.encode()): text for text in encoded.dictionary.to_pylist()}
        self._labels.setdefault(branch, {}).update(labels)
        return np.take(np.array(list(labels), np.uint32), np.array(encoded.indices, np.intp))


def _offsets(lists: pa.ListArray) -> NDArray[np.int64]:
    offsets = np.array(lists.offsets, np.int64)
    offsets -= offsets[0]
    return offsets


def _lists(offsets: NDArray[np.int64], rows: ak.contents.Content) -> ak.Array:
    return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), rows))
