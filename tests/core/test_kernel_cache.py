"""The kernels' cache on disk is never stale or fatal, and the clock leaves compiling out."""

import errno
import importlib
import itertools
import signal
import sys
from types import SimpleNamespace

import numba
import pytest
from numba.core import caching

import bdi_pomdp as bp
from bdi_pomdp.api import warming
from bdi_pomdp.common.kernels import cache, kernel
from bdi_pomdp.solvers import clock

SOURCES = {
    "__init__": "",
    "constants": "FACTOR = 2\nOFFSET = 0",
    "shapes": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n    b: int",
    "inner": """
from bdi_pomdp.common.kernels import kernel
from toy import constants
@kernel()
def scaled(number):
    return number * constants.FACTOR
""",
    "outer": """
from bdi_pomdp.common.kernels import kernel
from toy.constants import OFFSET
from toy.inner import scaled
@kernel()
def answer(pair):
    return scaled(pair.a) + OFFSET
""",
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    (tmp_path / "toy").mkdir()
    for name, text in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    return tmp_path / "toy"


def run():
    """The kernel's result as a new process would get it, and whether it came from the cache."""
    try:
        answer = importlib.import_module("toy.outer").answer
        result = answer(importlib.import_module("toy.shapes").Pair(3, 5))
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
    return result, bool(answer.compiled.stats.cache_hits)


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def test_an_edit_to_anything_compiled_in_is_seen(toy):
    assert [run(), run()] == [(6, False), (6, True)]
    for file, old, new, result in [
        ("constants", "FACTOR = 2", "FACTOR = 4", 12),
        ("constants", "OFFSET = 0", "OFFSET = 1", 13),
        ("inner", "number *", "number +", 8),
        ("shapes", "a: int\n    b: int", "b: int\n    a: int", 10),
    ]:
        edit(toy / f"{file}.py", old, new)
        assert run() == (result, False)


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        ("nbi", lambda content: b""),
        ("nbi", lambda content: content[:-9]),
        ("nbc", lambda content: content[: len(content) // 2]),
        ("nbc", lambda content: content[:900] + bytes(900) + content[1800:]),
    ],
)
def test_a_damaged_cache_is_made_again(toy, suffix, damage):
    run()
    for file in toy.rglob(f"*.{suffix}"):
        file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(6, False), (6, True)]


def test_a_full_disk_is_noted_and_leaves_nothing_stale(toy, monkeypatch, tmp_path):
    run()
    edit(toy / "outer.py", "+ OFFSET", "+ OFFSET + 1")
    save = caching.IndexDataCacheFile._save_data

    def save_unless_full(self, name, data):
        if str(toy) in self._cache_path:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(self, name, data)

    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", save_unless_full)
    cache.note_no_cache.cache_clear()
    with pytest.warns(bp.Note, match="No space left.*NUMBA_CACHE_DIR"):
        assert [run(), run()] == [(7, False), (7, False)]
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "elsewhere"))
    assert [run(), run()] == [(7, False), (7, True)]


def test_a_read_only_folder_is_read_and_cannot_be_warmed_up(toy, monkeypatch, tmp_path, cli):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "image"))
    run()

    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(caching.tempfile, "TemporaryFile", refuse)
    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", refuse)
    assert run() == (6, True)
    edit(toy / "constants.py", "OFFSET = 0", "OFFSET = 1")
    cache.note_no_cache.cache_clear()
    monkeypatch.setitem(warming.PARTS, "mdp", run)
    status, _, error = cli("warmup", "mdp")
    assert status == 2 and "Read-only file system" in error and "NUMBA_CACHE_DIR" in error


def test_the_clock_stands_still_while_a_kernel_compiles(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: next(ticks)))

    @numba.extending.overload(slow := lambda: None)
    def _compile_slowly():
        for _ in range(10**5):
            next(ticks)
        return lambda: None

    with clock.Clock(time_limit=10**4).running() as running:
        kernel()(lambda: slow())()
        assert not running.stopped
        for _ in range(10**4):
            next(ticks)
        assert running.stopped == clock.TIME_LIMIT


def test_a_first_ctrl_c_stops_the_clock_and_a_second_raises():
    with clock.Clock().running() as running:
        signal.raise_signal(signal.SIGINT)
        assert (running.stopped, running.seconds_left) == (clock.INTERRUPTED, 0)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
