"""`bdi-pomdp warmup`."""

import logging
import time
from typing import Annotated

from typer import Argument

from bdi_pomdp.cli.flags import JsonFlag
from bdi_pomdp.cli.output import print_json


def command(
    parts: Annotated[
        list[str] | None,
        Argument(help="Any of mdp, pomdp, tileworld, classic and city. Default: all."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compile every kernel now and keep it on disk, so that no later run waits for the compiler.

    For a container's image or a cluster's shared folder. NUMBA_CACHE_DIR says where they go.
    """
    from bdi_pomdp.api.warming import PARTS, warm_up
    from bdi_pomdp.common.arguments import one_of

    seconds = dict.fromkeys((one_of("part", part, PARTS) for part in parts or PARTS), 0.0)
    logger = logging.getLogger("bdi_pomdp")
    logger.disabled = True  # It would recommend this command.
    try:
        for part in seconds:
            began = time.perf_counter()
            warm_up(part)
            seconds[part] = time.perf_counter() - began
            if not as_json:
                print(f"{part}: ready after {seconds[part]:.1f} s", flush=True)
    finally:
        logger.disabled = False
    if as_json:
        print_json({"seconds": seconds})
