"""A map as users give it: arrays of one shape, in a dict or an .npz file."""

import hashlib
import io
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.formats.text import read_bytes

COVERS = ("grass", "brush", "forest", "water", "rock")
GRASS, BRUSH, FOREST, WATER, ROCK = range(len(COVERS))
NAMES = ("cover", "elevation", "roads", "rivers", "buildings", "stations")
MAX_SIDE = 2000
MAX_CELLS = MAX_SIDE**2
MAX_BYTES = 5 * 10**8


@dataclass(frozen=True, eq=False)
class Layers:
    """Each is indexed [y, x], with north at the top."""

    cover: NDArray[np.uint8]
    elevation: NDArray[np.float64]
    roads: NDArray[np.bool_]
    rivers: NDArray[np.bool_]
    buildings: NDArray[np.float64]
    stations: NDArray[np.bool_]

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(str(self.cover.shape).encode())
        for name in NAMES:
            digest.update(getattr(self, name).astype("<f8").tobytes())
        return digest.hexdigest()[:16]


def read_layers(path: str) -> Layers:
    content = read_bytes(path, MAX_BYTES)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(f"unpacks to over the limit of {MAX_BYTES:,} bytes")
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return checked_layers(arrays)
    except InputError as error:
        raise InputError(f"the map {path} {error}", setting="map") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        ValueError,
        RuntimeError,
        MemoryError,
    ) as error:
        cause = f"the map {path} is not an .npz file, or is damaged; write it with numpy.savez"
        raise InputError(cause, setting="map") from error


def checked_layers(given: Mapping[str, ArrayLike]) -> Layers:
    """The complaints are worded to follow "the map"."""
    arrays: dict[str, NDArray[np.generic]] = {}
    for key in given:
        if (name := str(key).strip().casefold()) not in NAMES:
            raise InputError(f"has an {unknown('layer', key, NAMES)}")
        if name in arrays:
            raise InputError(f"has the layer {name} twice; keep one")
        arrays[name] = _array(given, key)
    if "cover" not in arrays:
        raise InputError("has no layer cover, which is the one that it needs")
    shape = arrays["cover"].shape
    for name, array in arrays.items():
        if array.shape != shape:
            raise InputError(
                f"has layers that differ in shape: cover is {shape} and {name} is {array.shape}"
            )
    elevation, roads, rivers, buildings, stations = (
        _numbers(name, arrays.get(name, np.zeros(shape))) for name in NAMES[1:]
    )
    return Layers(
        _cover(arrays["cover"]), elevation, roads > 0, rivers > 0, buildings, stations > 0
    )


def _array(given: Mapping[str, ArrayLike], name: str) -> NDArray[np.generic]:
    try:
        array = np.asarray(layer := given[name])
    except ValueError:
        raise InputError(
            f"has a layer {name} that is no plain array: its rows differ in length, or it was "
            "saved with dtype object"
        ) from None
    if array.ndim != 2 or not array.size:
        raise InputError(f"has a layer {name} of shape {array.shape}; it needs rows and columns")
    if array.size > MAX_CELLS:
        raise InputError(f"has {array.size:,} cells, over the limit of {MAX_CELLS:,}")
    if np.ma.is_masked(layer):
        raise InputError(f"has masked cells in the layer {name}; fill them in")
    return array


def _numbers(name: str, array: NDArray[np.generic]) -> NDArray[np.float64]:
    try:
        numbers = array.astype(
            np.float64, casting="unsafe" if array.dtype == object else "same_kind"
        )
    except (TypeError, ValueError):
        raise InputError(f"has a layer {name} that holds other things than numbers") from None
    # The range also catches what elevation models write for "no data", such as -9999.
    low, high = (-1000, 9000) if name == "elevation" else (0, math.inf)
    for y, x in np.argwhere(~((low <= numbers) & (numbers < high)))[:1]:
        wanted = "metres from -1000 to 9000" if low else "a number, 0 or more"
        raise InputError(f"has {name} {numbers[y, x]:g} at x {x}, y {y}; it should be {wanted}")
    return numbers


def _cover(array: NDArray[np.generic]) -> NDArray[np.uint8]:
    """Covers are given by name, or by their number in `COVERS`."""
    values, first, inverse = np.unique(
        array if array.dtype.kind in "iuf" else array.astype(str),
        return_index=True,
        return_inverse=True,
    )
    codes = {key: code for code, name in enumerate(COVERS) for key in (name, code, str(code))}
    found = []
    for value, place in zip(values.tolist(), first, strict=True):
        if (key := value.strip().casefold() if isinstance(value, str) else value) not in codes:
            y, x = divmod(place, array.shape[1])
            known = ", ".join(f"{name} ({code})" for code, name in enumerate(COVERS))
            raise InputError(
                f"has an unknown ground cover {value!r:.40} at x {x}, y {y}; choose from {known}"
            )
        found.append(codes[key])
    return np.array(found, np.uint8)[inverse].reshape(array.shape)
