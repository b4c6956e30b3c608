"""The policy file: a zip of a JSON header and plain arrays. See docs/reference/policy-file.md."""

import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import FileKind, PathLike, atomic_write, require_path
from bdi_pomdp.common.memory import require_memory

FORMAT = "bdi-pomdp policy"
FORMAT_VERSION = 1
MAX_HEADER_BYTES = 2**28
# A header may unpack to this many times its packed size, or to the allowance if that is more.
MAX_HEADER_RATIO, HEADER_ALLOWANCE = 100, 2**23

Header = dict[str, Any]
Arrays = Mapping[str, NDArray[Any]]

_HEADER = "header.json"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_BLANK = b"0" * 64
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)


def is_policy_file(head: bytes) -> bool:
    """Whether a file that begins so is a zip whose first member is our header."""
    return head.startswith(b"PK") and head[30:].startswith(_HEADER.encode())


# A .npz file that is no zip at all is a damaged policy, but another zip is somebody's arrays.
POLICY_FILE = FileKind(
    "a policy file",
    lambda suffix, head: is_policy_file(head) or (suffix == ".npz" and head[:2] != b"PK"),
)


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
    if len(text) > MAX_HEADER_BYTES:
        raise InputError(f"the policy's names take over {MAX_HEADER_BYTES:,} bytes, the limit")
    # A header that would pack too well to be read again is left unpacked.
    packed = len(text) <= HEADER_ALLOWANCE or len(text) <= _header_limit(len(zlib.compress(text)))
    with atomic_write(path, POLICY_FILE) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_member(_HEADER), text, None if packed else zipfile.ZIP_STORED)
        for name, array in arrays.items():
            large = array.nbytes >= 2**30
            with archive.open(_member(f"{name}.npy"), "w", force_zip64=large) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_policy_file(path: PathLike) -> tuple[Header, Arrays]:
    """Read and verify a policy file. Nothing in it is unpickled or evaluated."""
    try:
        file = open(require_path(path), "rb")  # noqa: PTH123, SIM115
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    with file:
        if file.read(2) != b"PK":
            raise InputError(f"{path} is not a policy file; `compile` and `solve` write those")
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive, path, os.fstat(file.fileno()).st_size)
        except InputError:
            raise
        except (*_DAMAGE, KeyError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is truncated or damaged; copy or make it again") from error


def _read_archive(archive: zipfile.ZipFile, path: PathLike, size: int) -> tuple[Header, Arrays]:
    if _HEADER not in archive.namelist():
        raise InputError(f"{path} is not a policy file, or was altered: it has no {_HEADER}")
    entry = archive.getinfo(_HEADER)
    if entry.file_size > (limit := _header_limit(min(size, entry.compress_size))):
        raise InputError(
            f"{path} has a header that unpacks to over {limit:,} bytes, the limit for its size"
        )
    if any(each.compress_type not in _METHODS for each in archive.infolist()):
        raise ValueError("other methods of packing can expand without bound")
    with archive.open(entry) as member:
        text = member.read(entry.file_size + 1)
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


def _header_limit(packed: int) -> int:
    return min(MAX_HEADER_BYTES, max(HEADER_ALLOWANCE, MAX_HEADER_RATIO * packed))


def _read_array(archive: zipfile.ZipFile, name: str, form: Header) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as member:
        npy.read_magic(member)
        shape, fortran_order, dtype = npy.read_array_header_1_0(member)
        declared = (dtype.str, list(shape)) == (form["dtype"], form["shape"])
        if fortran_order or dtype.kind not in "biuf" or not declared:
            raise ValueError(f"{name} is not the array that the header describes")
        # One byte more makes the archive reach the member's end, where it checks the CRC.
        data = member.read(archive.getinfo(f"{name}.npy").file_size + 1)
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
