"""Repack simulated events as a ROOT file with an LZMA basket for each, to time the reading of such files.

    python python/benchmarks/repack.py sim/events.raw events.root

The entries have the bytes that hitforge reads from CMSSW's files. The file lacks CMSSW's dictionaries, so it serves no
other purpose, and no test.
"""

import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

BRANCHES = ["EventAuxiliary", "FEDRawDataCollection_rawDataCollector__LHC."]
FILE_HEADER_BYTES = 32
EVENT_HEADER = struct.Struct("<6I")
# The simulator's first event, in seconds since 1970.
TIME = 1_719_792_000


def streamed(members: bytes) -> bytes:
    """Put ROOT's byte count and a version before an object."""
    return struct.pack(">IH", 0x4000_0000 | len(members) + 2, 10) + members


def fragments(payload: bytes) -> dict[int, bytes]:
    """Cut an event at its FEDs' trailers, from the end."""
    found, end = {}, len(payload)
    while end:
        start = end - 8 * (struct.unpack_from("<I", payload, end - 4)[0] & 0xFF_FFFF)
        found[struct.unpack_from("<I", payload, start)[0] >> 8 & 0xFFF] = payload[start:end]
        end = start
    return found


def entries(frd: bytes) -> Iterator[list[bytes]]:
    """Give each event's entry in each branch."""
    at = FILE_HEADER_BYTES
    while at < len(frd):
        _, run, lumi, event, size, _ = EVENT_HEADER.unpack_from(frd, at)
        at += EVENT_HEADER.size + size
        feds = fragments(frd[at - size : at])
        parts = [b"", struct.pack(">IIQ", run, lumi, event), b"", struct.pack(">II", 0, TIME)]
        vectors = [feds.get(fed, b"") for fed in range(max(feds) + 1)]
        elements = b"".join(streamed(streamed(struct.pack(">I", len(own)) + own)) for own in vectors)
        yield [
            b"".join(map(streamed, parts)) + struct.pack(">IBii", lumi, 0, 1, 1),
            streamed(streamed(struct.pack(">I", len(vectors)) + elements)),
        ]


with uproot.recreate(sys.argv[2], compression=uproot.LZMA(4)) as file:
    tree = file.mktree("Events", dict.fromkeys(BRANCHES, "var * uint8"))
    for entry in entries(Path(sys.argv[1]).read_bytes()):
        arrays = [ak.unflatten(np.frombuffer(own, np.uint8), [len(own)]) for own in entry]
        tree.extend(dict(zip(BRANCHES, arrays, strict=True)))
