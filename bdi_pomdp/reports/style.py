"""One look for every figure, and figure files that are the same on every run."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from cycler import cycler
from matplotlib import ticker
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, atomic_write, require_writable
from bdi_pomdp.common.markup import without_controls

# Okabe and Ito's colours, which colour-blind readers can tell apart; grey stands in for yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#222222", "#888888")
BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK, GREY = COLOURS
MARKERS = "osD^vPX"
DASHES = ("-", "--", ":", "-.")

# Keywords for matplotlib.
Look = dict[str, Any]

# The metadata that would otherwise hold the date or a version.
_FORMATS: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None, "Creator": None, "Producer": None},
}
_LOOK: Look = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#444444",
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "figure.labelsize": 9,
    "figure.titlesize": 10,
    "font.size": 9,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.6,
    "image.cmap": "viridis",
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.5,
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "savefig.dpi": 150,
    "svg.hashsalt": "bdi-pomdp",
    # A user's name may hold dollar signs.
    "text.parse_math": False,
}


@contextmanager
def drawing(width: float = 6.5, height: float = 3.8) -> Iterator[Figure]:
    """A new figure, sized in inches, to draw on inside the block. It may be saved afterwards."""
    with _look():
        yield Figure(figsize=(width, height), layout="constrained")


def series_style(number: int) -> Look:
    """Keywords for `plot` that tell a series from the others, also in black and white."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number // len(COLOURS) % len(DASHES)],
    }


def plain_log_labels(axis: Axis, steps: tuple[int, ...] = (1,)) -> None:
    """Label a logarithmic axis with plain numbers; matplotlib's own labels need mathtext."""
    axis.set_major_locator(ticker.LogLocator(subs=steps))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def figure_format(path: PathLike) -> str:
    """The format that a path asks for. Call it early, to refuse a bad path before long work."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        raise InputError(f"cannot draw to {path}: end the name in .png, .svg or .pdf")
    require_writable(path)
    return suffix


def render(figure: Figure, kind: str) -> bytes:
    """The figure as png, svg or pdf."""
    buffer = io.BytesIO()
    with _look():
        figure.savefig(buffer, format=kind, metadata=_FORMATS[kind])
    # Laying out takes as long as drawing, and one layout serves every format.
    figure.set_layout_engine("none")
    # matplotlib copies text into an SVG file's comments as it is.
    content = buffer.getvalue()
    return without_controls(content.decode()).encode() if kind == "svg" else content


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure atomically, in the format of the path's suffix."""
    content = render(figure, figure_format(path))
    with atomic_write(path) as file:
        file.write(content)


@contextmanager
def _look() -> Iterator[None]:
    with matplotlib.style.context(["default", _LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield
