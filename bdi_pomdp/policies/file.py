"""The policy file: a zip of a JSON header and plain arrays. docs/policy-file.md describes it."""

import hashlib
import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, atomic_write
from bdi_pomdp.common.memory import require_memory

FORMAT = "bdi-pomdp policy"
FORMAT_VERSION = 1
MAX_HEADER_BYTES = 2**28

Header = dict[str, Any]
Arrays = Mapping[str, NDArray[Any]]

_HEADER = "header.json"
_BLANK = b"0" * 64
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)


def write_policy_file(path: PathLike, header: Header, arrays: Arrays) -> None:
    """Write atomically. The same policy always gives the same bytes."""
    arrays = {
        name: np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        for name, array in arrays.items()
    }
    layout = {name: {"dtype": a.dtype.str, "shape": a.shape} for name, a in arrays.items()}
    opening = {"format": FORMAT, "version": FORMAT_VERSION, "checksum": _BLANK.decode()}
    text = json.dumps({**opening, **header, "arrays": layout}, indent=1, allow_nan=False).encode()
    text = text.replace(_BLANK, _checksum(text, arrays), 1)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_member(_HEADER), text)
        for name, array in arrays.items():
            large = array.nbytes >= 2**30
            with archive.open(_member(f"{name}.npy"), "w", force_zip64=large) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_policy_file(path: PathLike) -> tuple[Header, Arrays]:
    """Read and verify a policy file. Nothing in it is unpickled or evaluated."""
    try:
        file = open(path, "rb")  # noqa: PTH123, SIM115
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    with file:
        if file.read(2) != b"PK":
            raise InputError(f"{path} is not a policy file; `compile` and `solve` write those")
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive, path)
        except InputError:
            raise
        except (*_DAMAGE, KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is truncated or damaged; copy or make it again") from error


def _read_archive(archive: zipfile.ZipFile, path: PathLike) -> tuple[Header, Arrays]:
    if _HEADER not in archive.namelist():
        raise InputError(f"{path} is not a policy file, or was altered: it has no {_HEADER}")
    if archive.getinfo(_HEADER).file_size > MAX_HEADER_BYTES:
        raise InputError(f"{path} has a header of over {MAX_HEADER_BYTES:,} bytes, the limit")
    text = archive.read(_HEADER)
    header = json.loads(text)
    if header["format"] != FORMAT:
        raise InputError(f"{path} is not a policy file: its format is {header['format']!r}")
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {header['version']}, newer than this release reads "
            f"({FORMAT_VERSION}); upgrade bdi-pomdp"
        )
    unpacked = sum(member.file_size for member in archive.infolist())
    require_memory(unpacked, f"reading {path}", "free some memory or use a smaller policy")
    arrays = {name: _read_array(archive, name, form) for name, form in header["arrays"].items()}
    claimed = header["checksum"].encode()
    if _checksum(text.replace(claimed, _BLANK, 1), arrays) != claimed:
        raise InputError(f"{path} was altered: its checksum does not match; make it again")
    return header, arrays


def _read_array(archive: zipfile.ZipFile, name: str, form: Header) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as member:
        npy.read_magic(member)
        shape, fortran_order, dtype = npy.read_array_header_1_0(member)
        declared = (dtype.str, list(shape)) == (form["dtype"], form["shape"])
        if fortran_order or dtype.kind not in "biuf" or not declared:
            raise ValueError(f"{name} is not the array that the header describes")
        # One byte more makes the archive reach the member's end, where it checks the CRC.
        data = member.read(math.prod(shape) * dtype.itemsize + 1)
    return np.frombuffer(data, dtype).reshape(shape)


def _checksum(text: bytes, arrays: Arrays) -> bytes:
    digest = hashlib.sha256(text)
    for name in sorted(arrays):
        digest.update(arrays[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest().encode()


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    member.external_attr = 0o644 << 16
    return member
