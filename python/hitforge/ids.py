"""CMSSW's detector ids: to and from coordinates, and the nominal positions of calorimeter cells.

Each function takes numbers, NumPy arrays or awkward arrays, and its results have their shape. An id or a coordinate
that names no channel is a `UsageError`, and so is an id that is a float.
"""

import functools
from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import Any, TypeAlias

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike

from hitforge import _native
from hitforge._arrays import Array, Arrays, identifiers, integers, numbers
from hitforge._chunks import Results, slices
from hitforge._signatures import checked
from hitforge.errors import UsageError

_CHUNK_IDS = 1 << 16
_Function: TypeAlias = Callable[[Arrays], Arrays]


class Subdetector(IntEnum):
    """A part of HCAL."""

    HB = 1
    HE = 2
    HO = 3
    HF = 4


class Partition(IntEnum):
    """A part of the strip tracker."""

    TIB = 3
    TID = 4
    TOB = 5
    TEC = 6


@checked
def decode_ecal(det_id: ArrayLike) -> dict[str, Any]:
    """Give `ieta` and `iphi` in the barrel, `ix`, `iy` and `iz` in the endcaps (otherwise 0), and `hashedIndex`."""
    return _decode(_native.decode_ecal, det_id)


@checked
def decode_hcal(det_id: ArrayLike) -> dict[str, Any]:
    """Give `subdetector`, `ieta`, `iphi` and `depth`, from the old or the new packing."""
    return _decode(_native.decode_hcal, det_id)


@checked
def decode_strip(det_id: ArrayLike) -> dict[str, Any]:
    """Give the arguments of `encode_strip`."""
    return _decode(_native.decode_strip, det_id)


@checked
def eta(det_id: ArrayLike, *, phase1: bool = False) -> Any:
    """Give the pseudorapidity of the centres of the front faces of ECAL crystals and HCAL cells.

    Args:
        det_id: Ids of crystals and cells, in any mixture.
        phase1: Whether HB and HE are upgraded. That gave some of their ids to other layers. Without it, a cell that
            existed before the upgrade lies where it did then.
    """
    return _position("eta", det_id, phase1)


@checked
def phi(det_id: ArrayLike, *, phase1: bool = False) -> Any:
    """Give their azimuth, from -pi to pi. The arguments are those of `eta`."""
    return _position("phi", det_id, phase1)


@checked
def x(det_id: ArrayLike, *, phase1: bool = False) -> Any:
    """Give their x in cm. The arguments are those of `eta`."""
    return _position("x", det_id, phase1)


@checked
def y(det_id: ArrayLike, *, phase1: bool = False) -> Any:
    """Give their y in cm. The arguments are those of `eta`."""
    return _position("y", det_id, phase1)


@checked
def z(det_id: ArrayLike, *, phase1: bool = False) -> Any:
    """Give their z in cm. The arguments are those of `eta`."""
    return _position("z", det_id, phase1)


@checked
def encode_eb(ieta: ArrayLike, iphi: ArrayLike) -> Any:
    """Give the ids of barrel crystals."""
    return _encode(_native.encode_eb, ieta=ieta, iphi=iphi)


@checked
def encode_ee(ix: ArrayLike, iy: ArrayLike, iz: ArrayLike) -> Any:
    """Give the ids of endcap crystals. `iz` is -1 or 1."""
    return _encode(_native.encode_ee, ix=ix, iy=iy, iz=iz)


@checked
def encode_hcal(subdetector: ArrayLike, ieta: ArrayLike, iphi: ArrayLike, depth: ArrayLike) -> Any:
    """Give the ids of HCAL cells, in the new packing. `subdetector` is a `Subdetector`."""
    return _encode(_native.encode_hcal, subdetector=subdetector, ieta=ieta, iphi=iphi, depth=depth)


@checked
def encode_strip(
    partition: ArrayLike,
    layer: ArrayLike,
    number: ArrayLike,
    side: ArrayLike = 0,
    ring: ArrayLike = 0,
    stereo: ArrayLike = 0,
) -> Any:
    """Give the ids of strip modules. Any values that fit the id's fields are taken, whether or not CMS has the module.

    Args:
        partition: A `Partition`.
        layer: The layer in a barrel, and otherwise the wheel.
        number: The bits that tell the module from the others there: its string, rod or petal, and its place in that.
        side: 1 or 2 in TID and TEC.
        ring: The ring in TID and TEC.
        stereo: 0 for a single module, and 1 or 2 for those of a stereo pair.
    """
    return _encode(
        _native.encode_strip, partition=partition, layer=layer, side=side, ring=ring, number=number, stereo=stereo
    )


def _decode(decoder: _Function, det_id: ArrayLike) -> dict[str, Any]:
    return _elementwise(decoder, identifiers, {"det_id": det_id})


def _position(name: str, det_id: ArrayLike, phase1: bool) -> Any:
    return _decode(lambda given: _native.position(given, name, bool(phase1)), det_id)[name]


def _encode(encoder: _Function, **coordinates: ArrayLike) -> Any:
    return _elementwise(encoder, functools.partial(integers, dtype=np.int32), coordinates)["det_id"]


def _alike(broadcast: Callable[..., Any], names: Iterable[str], arrays: Iterable[Any]) -> Any:
    try:
        return broadcast(*arrays)
    except ValueError as error:
        raise UsageError(f"the shapes of {', '.join(names)} do not broadcast together") from error


def _elementwise(
    function: _Function, convert: Callable[[str, Array], Array], arguments: dict[str, Any]
) -> dict[str, Any]:
    """Apply a function of flat arrays, as `convert` gives them, to arguments of any shape."""

    def regular(arrays: Any) -> Arrays:
        alike = _alike(np.broadcast_arrays, arguments, list(map(numbers, arguments, arrays)))
        flat = {name: array.reshape(-1) for name, array in zip(arguments, alike, strict=True)}
        results = Results((alike[0].size,))
        for chunk in slices(alike[0].size, _CHUNK_IDS):
            results.put((chunk,), function({name: convert(name, flat[name][chunk]) for name in flat}))
        return results.shaped(alike[0].shape)

    if not any(isinstance(argument, ak.Array) for argument in arguments.values()):
        return {name: values[()] for name, values in regular(arguments.values()).items()}

    def leaves(layouts: Any, **_: Any) -> Any:
        layouts = [layouts] if len(arguments) == 1 else layouts
        if not all(layout.is_numpy or layout.is_unknown for layout in layouts):
            return None
        return ak.to_layout(ak.zip(regular(map(ak.to_numpy, layouts))))

    records = ak.transform(leaves, *map(ak.to_packed, _alike(ak.broadcast_arrays, arguments, arguments.values())))
    return {name: records[name] for name in records.fields}
