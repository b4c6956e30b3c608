"""Self-contained HTML pages, in which users' text stays text."""

import base64
import functools
from typing import Any

import jinja2

from bdi_pomdp.common.files import PathLike, write_text
from bdi_pomdp.common.version import VERSION


def write_page(path: PathLike, template: str, /, **values: Any) -> None:
    """Fill a template of `templates/`, which extends `base.html.j2`, and write it atomically."""
    write_text(path, _environment().get_template(template).render(**values))


def svg_address(svg: bytes) -> str:
    """An address for <img> that holds the picture itself. No script runs in such a picture."""
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = VERSION
    environment.filters["svg_address"] = svg_address
    return environment
