"""Time that compiled kernels would not take: interpreting, compiling and loading."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Watcher(Protocol):
    """Is told of waits, which nest, and may be on any thread."""

    def pause(self) -> None: ...
    def resume(self) -> None: ...


_watchers: list[Watcher] = []


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


def begin() -> None:
    for watcher in tuple(_watchers):
        watcher.pause()


def end() -> None:
    for watcher in tuple(_watchers):
        watcher.resume()


@contextmanager
def waiting() -> Iterator[None]:
    begin()
    try:
        yield
    finally:
        end()
