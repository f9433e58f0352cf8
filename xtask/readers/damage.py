"""Flip some bits in every other event of a simulated FRD file, so that its outputs have faults.

The headers are those of crates/raw/src/frd/header.rs. The events are written again in version 3, since zlib has
its checksum.
"""

import struct
import sys
import zlib
from pathlib import Path

FILE_HEADER_BYTES = 32
VERSION_6 = struct.Struct("<6I")
VERSION_3 = struct.Struct("<7I")
STRIDE = 10_007


def damage(contents: bytes) -> bytes:
    """Give the damaged file."""
    events = []
    at = FILE_HEADER_BYTES
    while at < len(contents):
        _, run, lumi, event, size, _ = VERSION_6.unpack_from(contents, at)
        at += VERSION_6.size
        fragments = bytearray(contents[at : at + size])
        at += size
        if event % 2 == 0:
            fragments[STRIDE::STRIDE] = bytes(byte ^ 0x10 for byte in fragments[STRIDE::STRIDE])
        events.append(VERSION_3.pack(3, run, lumi, event, size, 0, zlib.adler32(fragments)) + fragments)
    return b"".join(events)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_bytes(damage(path.read_bytes()))
