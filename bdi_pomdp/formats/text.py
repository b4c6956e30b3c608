"""Read and write text files as people really keep them: gzipped, with a BOM, in any line ending."""

import gzip
import io
import math
import os
import unicodedata
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.common.files import FileKind, PathLike, atomic_write, require_path
from bdi_pomdp.common.files import format_suffix as format_suffix
from bdi_pomdp.common.memory import require_memory

MAX_TEXT_BYTES = 10**9
# A gzip file may unpack to this many times its size, or to the allowance if that is more.
MAX_GZIP_RATIO = 200
GZIP_ALLOWANCE = 50 * 10**6

Remedies = tuple[Give | str, ...]
# The advice for a file in the wrong encoding, where the user can and cannot name the right one.
SAVE_AS_UTF8: Remedies = ("save it as UTF-8",)
NAME_ENCODING: Remedies = (*SAVE_AS_UTF8, Give("encoding", "NAME"))

# A file is held as bytes, as text, and once more by its parser.
_COPIES = 3
_PIECE = 2**18
_LOOK_ALIKES = {"\N{MINUS SIGN}": "-", "\ufeff": " ", "\N{ZERO WIDTH SPACE}": " "}


def read_bytes(path: PathLike, limit: int | None = None) -> bytes:
    """A file's content, unpacked if it is gzipped. More than `limit` bytes are refused."""
    limit = limit or MAX_TEXT_BYTES
    too_large = f"{path} is over the limit of {limit:,} bytes of text"
    try:
        with Path(require_path(path)).open("rb") as file:
            if (size := os.fstat(file.fileno()).st_size) > limit:
                raise InputError(too_large)
            packed = file.peek(2).startswith(b"\x1f\x8b")
            if packed and (allowed := max(GZIP_ALLOWANCE, MAX_GZIP_RATIO * size)) < limit:
                limit = allowed
                too_large = (
                    f"{path} unpacks to over {limit:,} bytes, the limit for a gzip file of "
                    f"{size:,}; unpack it first"
                )
            require_memory(_COPIES * size, f"reading {path}", "free some memory")
            stream, content = gzip.GzipFile(fileobj=file) if packed else file, io.BytesIO()
            while block := stream.read(_PIECE):
                content.write(block)
                if content.tell() > limit:
                    raise InputError(too_large)
            return content.getvalue()
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}); copy it again") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def decode(
    content: bytes, name: PathLike, encoding: str | None = None, remedy: Remedies = NAME_ENCODING
) -> str:
    """The text in a file's bytes, without its BOM. `name` and `remedy` are for messages.

    Unless `encoding` is given it is UTF-8, UTF-16 with a BOM, or (with a note) Windows-1252.
    """
    if encoding is None:
        from charset_normalizer import from_bytes

        # The library would also rank encodings by how much a sample looks like prose, and data
        # does not. With a sample of one byte, only whether the whole file decodes counts.
        match = from_bytes(
            content,
            cp_isolation=["utf_8", "utf_16", "cp1252"],
            steps=1,
            chunk_size=1,
            threshold=math.inf,
            preemptive_behaviour=False,
        ).best()
        text, guessed = "\0" if match is None else str(match), match and match.encoding == "cp1252"
    else:
        try:
            text, guessed = content.decode(encoding), False
        except (LookupError, TypeError):
            raise InputError(f"{name}: unknown encoding {encoding!r}; try utf-8") from None
        except UnicodeError as error:
            line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(f"{name}, line {line}: this is not {encoding} text") from None
    if "\0" in text:
        known = encoding or "UTF-8, UTF-16 with a BOM, or Windows-1252"
        raise InputError(f"{name} is not a text file in {known}", remedies=remedy)
    if guessed:
        cause = f"{name} is not UTF-8 or UTF-16, and was read as Windows-1252, which may be wrong"
        warnings.warn(Note(cause, remedies=remedy), stacklevel=2)
    return text.removeprefix("\ufeff")


def read_text(
    path: PathLike,
    encoding: str | None = None,
    *,
    limit: int | None = None,
    remedy: Remedies = NAME_ENCODING,
) -> str:
    """A plain or gzipped file's text, with `\\n` for every line ending."""
    text = decode(read_bytes(path, limit), path, encoding, remedy)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_pieces(
    path: PathLike, encoding: str | None = None, *, remedy: Remedies = NAME_ENCODING
) -> Iterator[str]:
    """`read_text` in pieces, with one form for each accent, minus sign and invisible space."""
    text = read_text(path, encoding, remedy=remedy)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
        for sign, plain in _LOOK_ALIKES.items():
            text = text.replace(sign, plain)
    return (text[start : start + _PIECE] for start in range(0, len(text), _PIECE))


def write_pieces(path: PathLike, pieces: Iterable[str], kind: FileKind | None = None) -> None:
    """Write UTF-8 text atomically, gzipped if the name ends in `.gz`."""
    packed = Path(path).suffix.lower() == ".gz"
    with (
        atomic_write(path, kind) as file,
        gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file) as stream,
    ):
        for piece in pieces:
            stream.write(piece.encode(errors="backslashreplace"))
