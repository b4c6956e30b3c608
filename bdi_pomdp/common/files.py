"""Write files so that a reader sees the old content or the new, never a part."""

import errno
import gzip
import os
import stat
import sys
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from bdi_pomdp.common.errors import InputError

PathLike = str | os.PathLike[str]

_LONGEST_NAME = 255
_HEAD_BYTES = 4096


class FileKind(NamedTuple):
    """What an output holds, and so what it may replace.

    `fits(suffix, head)` says whether a file with that `format_suffix` and those first bytes is one.
    """

    name: str
    fits: Callable[[str, bytes], bool]


def format_suffix(path: PathLike) -> str:
    """The suffix that names a file's format: in lower case, and before any `.gz`."""
    return Path(Path(require_path(path)).name.lower().removesuffix(".gz")).suffix


def require_path(path: PathLike) -> PathLike:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the name of a file, not a {type(path).__name__}")
    if "\0" in str(path):
        raise InputError(f"a file's name cannot hold a null character, as {str(path)!r} does")
    return path


@contextmanager
def atomic_write(path: PathLike, kind: FileKind | None = None) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block ends without an error.

    A file that is replaced keeps its permissions, and a link keeps pointing to it.
    """
    old = require_writable(path, kind)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # The draft of a private file must not be readable even for a moment.
        draft.touch(0o600 if old else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            if sys.platform != "win32":
                with suppress(OSError):
                    os.chown(draft, -1, old.st_gid)
                    os.chown(draft, old.st_uid, -1)
            # Some file systems have no permissions to set.
            with suppress(OSError):
                draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(target)
    except OSError as error:
        raise _refusal(path, error.strerror or error) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: PathLike, text: str) -> None:
    """Replace a file's content with UTF-8 text, atomically."""
    with atomic_write(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def require_writable(path: PathLike, kind: FileKind | None = None) -> os.stat_result | None:
    """Refuse an output before long work is spent on it, and give the status of a file in its place.

    It is refused if it would replace a file of another kind: by default, of another suffix.
    """
    target = Path(os.path.realpath(require_path(path)))
    try:
        if max(len(os.fsencode(part)) for part in target.parts) > _LONGEST_NAME:
            raise _refusal(path, os.strerror(errno.ENAMETOOLONG))
        old = None
        with suppress(FileNotFoundError, NotADirectoryError):
            old = target.stat()
        if old and stat.S_ISDIR(old.st_mode):
            raise _refusal(path, "it is a folder; give a file name")
        if old and not stat.S_ISREG(old.st_mode):
            raise _refusal(path, "it is not an ordinary file")
        folder = next(parent for parent in target.parents if parent.exists())
        if not folder.is_dir():
            raise _refusal(path, f"{folder} is not a folder")
        if not os.access(folder, os.W_OK):
            raise _refusal(path, f"no permission to write in {folder}")
        # A link may lead to a file that its own name says nothing of.
        suffix = format_suffix(path)
        kind = kind or FileKind(f"a {suffix} file", lambda found, _: found == suffix)
        if old and old.st_size and not kind.fits(format_suffix(target), first_bytes(target)):
            cause = f"it exists, and is not {kind.name}; name another file, or remove it first"
            raise _refusal(path, cause)
    except OSError as error:
        raise _refusal(path, error.strerror or error) from error
    return old


def first_bytes(path: Path) -> bytes:
    """The start of a file, unpacked if it is gzipped."""
    with suppress(gzip.BadGzipFile, zlib.error, EOFError), gzip.open(path) as packed:
        return packed.read(_HEAD_BYTES)
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _refusal(path: PathLike, cause: object) -> InputError:
    return InputError(f"cannot write {path}: {cause}")
