"""Read and write text files as people really keep them: gzipped, with a BOM, in any line ending."""

import codecs
import gzip
import io
import os
import unicodedata
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, atomic_write

MAX_TEXT_BYTES = 10**9
# A gzip file may unpack to this many times its size, or to the allowance if that is more.
MAX_GZIP_RATIO = 200
GZIP_ALLOWANCE = 50 * 10**6

_PIECE = 2**18
_DEFLATE_BEST_RATIO = 1032
# Bytes that are not UTF-8 are taken for Windows-1252, which covers Latin-1's letters.
_REPAIRS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
_REPAIRS |= {ord("\N{MINUS SIGN}"): "-", 0xFEFF: " ", ord("\N{ZERO WIDTH SPACE}"): " "}


def format_suffix(path: PathLike) -> str:
    """The suffix that names a file's format: in lower case, and before any `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def read_pieces(path: PathLike) -> Iterator[str]:
    """Yield a file's text in pieces of bounded size, with `\\n` for every line ending."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the name of a file, not a {type(path).__name__}")
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(Path(path).open("rb"))
            size = os.fstat(stream.fileno()).st_size
            _require_size(path, size)
            if stream.peek(2).startswith(b"\x1f\x8b"):
                stream = stack.enter_context(gzip.open(stream))
                _refuse_bomb(path, stream, size)
            wide = stream.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = io.TextIOWrapper(stream, "utf-16" if wide else "utf-8", "surrogateescape")
            length = 0
            while piece := text.read(_PIECE):
                length += len(piece)
                _require_size(path, length)
                if "\0" in piece:
                    raise InputError(f"{path} is not a text file; give plain or gzipped text")
                if not piece.isascii():
                    piece = unicodedata.normalize("NFC", piece.translate(_REPAIRS))
                yield piece
    except (gzip.BadGzipFile, zlib.error, EOFError, UnicodeError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}); copy it again") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def write_pieces(path: PathLike, pieces: Iterable[str]) -> None:
    """Write UTF-8 text atomically, gzipped if the name ends in `.gz`."""
    packed = Path(path).suffix.lower() == ".gz"
    with (
        atomic_write(path) as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file) as stream,
    ):
        for piece in pieces:
            stream.write(piece.encode())


def _require_size(path: PathLike, size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(
            f"{path} holds over {MAX_TEXT_BYTES:,} bytes of text, the limit; "
            "build a model of this size in Python, from sparse matrices"
        )


def _refuse_bomb(path: PathLike, stream: gzip.GzipFile, size: int) -> None:
    """Unpack once without keeping anything, since the length that gzip records can be wrong."""
    limit = min(MAX_TEXT_BYTES, max(GZIP_ALLOWANCE, MAX_GZIP_RATIO * size))
    if size * _DEFLATE_BEST_RATIO <= limit:
        return
    unpacked = 0
    while block := stream.read(_PIECE):
        unpacked += len(block)
        _require_size(path, unpacked)
        if unpacked > limit:
            raise InputError(
                f"{path} unpacks to over {limit:,} bytes, the limit for a gzip file of {size:,}; "
                "if it is a real model, unpack it first"
            )
    stream.seek(0)
