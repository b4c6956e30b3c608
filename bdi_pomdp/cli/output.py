"""How commands print: results on standard output, progress on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any

from bdi_pomdp.common.progress import ShowProgress

NOT_CONVERGED = 3


def print_json(result: Mapping[str, object]) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    loose = json.dumps(result, default=_plain)
    print(json.dumps(json.loads(loose, parse_constant=lambda _: None)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """Print aligned columns, the first `left` of them flush left. No cell is cut or wrapped."""
    lines = [header, *rows]
    widths = [max(len(line[column]) for line in lines) for column in range(len(header))]
    for line in lines:
        cells = (
            cell.ljust(width) if column < left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        print("  ".join(cells).rstrip())


@contextmanager
def progress_bar(title: str) -> Iterator[ShowProgress]:
    """A bar that shows only on a terminal, and is wiped when the work ends."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=1, status="")
        yield lambda share, status: bar.update(task, completed=share, status=status)


@contextmanager
def resumable(output: Path | None) -> Iterator[None]:
    """On Ctrl-C, say that the work is not lost."""
    try:
        yield
    except KeyboardInterrupt:
        if output is not None:
            print(f"stopped; the same command carries on from what {output} holds", file=sys.stderr)
        raise


def _plain(value: Any) -> object:
    return str(value) if isinstance(value, PurePath) else value.tolist()
