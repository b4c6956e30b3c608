"""Self-contained HTML pages, in which users' text stays text."""

import base64
import functools
from pathlib import Path

import jinja2

from bdi_pomdp.common.files import PathLike, write_text
from bdi_pomdp.common.markup import without_controls
from bdi_pomdp.common.version import VERSION

_SHARED = Path(__file__).with_name("templates")


def write_page(path: PathLike, template: PathLike, /, **values: object) -> None:
    """Fill a template, which extends `base.html.j2`, and write it atomically.

    `template` is a name in `templates/`, or the full path of a feature's own.
    """
    found = _SHARED / template
    page = _environment(found.parent).get_template(found.name).render(**values)
    write_text(path, without_controls(page))


def svg_address(svg: bytes) -> str:
    """An address for <img> that holds the picture itself. No script runs in such a picture."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


@functools.cache
def _environment(folder: Path) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, _SHARED]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = VERSION
    environment.filters["svg_address"] = svg_address
    return environment
