"""The arguments of `learn`, checked, and a world for each combination of its settings' values."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bdi_pomdp.agents.capabilities import fingerprint_of
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.common.arguments import checked_time_limit, whole_number
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike, require_path
from bdi_pomdp.common.settings import Settings, left_to_the_world, merged_settings
from bdi_pomdp.learning.estimation.trees import Edges
from bdi_pomdp.learning.simulator.budget import MAX_DECISIONS, MIN_DECISIONS
from bdi_pomdp.trials.running import MAX_SEED
from bdi_pomdp.worlds.registry import BuiltWorld, WorldLike, build_world, settings_class

MAX_VARIANTS = 100


@dataclass(frozen=True)
class Request:
    worlds: Sequence[AnyWorld]
    made_by: Mapping[str, object]
    """What a policy records of the worlds."""
    edges: Edges
    decisions: int | None
    time_limit: float | None
    seed: int
    jobs: int | None
    scheduler: str | None
    experience: PathLike | None
    report: PathLike | None


def read_request(
    world: WorldLike,
    keywords: Mapping[str, object],
    settings: Mapping[str, object] | None,
    /,
    **arguments: Any,
) -> Request:
    """`arguments` are those of `learn` itself."""
    if isinstance(world, str | type) or (callable(world) and not hasattr(world, "reset")):
        fields = settings_class(world)
        kept = left_to_the_world("learn", fields.model_fields, arguments, settings)
        arguments = {name: value for name, value in arguments.items() if name not in kept}
        own = {name: value or None for name, value in arguments.items()}
        given = merged_settings(fields.model_fields, {**keywords, **kept}, settings, **own)
        built = [build_world(world, each) for each in _variants(fields, given)]
    else:
        built = [build_world(world, keywords, settings)]
    if arguments.get("encoding") is not None:
        raise InputError("encoding applies only to learning from logs; leave it out")
    decisions, time_limit = arguments["decisions"], arguments.get("time_limit")
    if decisions is not None:
        decisions = whole_number("decisions", decisions, MIN_DECISIONS, MAX_DECISIONS)
    if not (time_limit := checked_time_limit(time_limit)):
        raise InputError("time_limit should be a number of seconds above 0, not 0")
    experience, output = arguments.get("experience"), arguments["output"]
    if (
        experience
        and output
        and os.path.realpath(require_path(experience)) == os.path.realpath(output)
    ):
        raise InputError(f"the policy would overwrite the experience {output}; name another file")
    return Request(
        [each.world for each in built],
        _made_by(built),
        arguments["edges"] or {},
        decisions,
        time_limit if time_limit < math.inf else None,
        whole_number("seed", arguments["seed"], 0, MAX_SEED),
        arguments["jobs"],
        arguments.get("scheduler"),
        experience,
        arguments.get("report"),
    )


def _made_by(built: Sequence[BuiltWorld]) -> dict[str, object]:
    """Settings that vary are recorded apart, so that no one value passes for the table's own."""
    values = {
        name: list(dict.fromkeys(each.settings.get(name) for each in built))
        for name in built[0].settings
    }
    fixed = {name: found[0] for name, found in values.items() if len(found) == 1}
    made_by: dict[str, object] = {"world": built[0].name, "settings": fixed}
    if varied := {name: found for name, found in values.items() if len(found) > 1}:
        made_by["varied"] = varied
    fingerprints = [fingerprint_of(each.world) for each in built]
    if fingerprints[0] and all(each == fingerprints[0] for each in fingerprints):
        made_by["fingerprint"] = fingerprints[0]
    return made_by


def _variants(fields: type[Settings], given: Mapping[str, object]) -> list[dict[str, object]]:
    """A list, or text with commas, stands for several values unless the setting takes it as one."""
    levels = {name: [value] for name, value in given.items()}
    while True:
        try:
            fields.read({name: values[0] for name, values in levels.items()})
            break
        except InputError as error:
            name = error.setting or ""
            values = _listed(given.get(name))
            if values is None or levels[name][0] is not given[name]:
                raise
            if not values:
                raise InputError(f"{name} is an empty list; give at least one value") from None
            levels[name] = values
    if (count := math.prod(map(len, levels.values()))) > MAX_VARIANTS:
        raise InputError(
            f"the settings make {count:,} combinations, over the limit of {MAX_VARIANTS}; "
            "give fewer values"
        )
    return [dict(zip(levels, each, strict=True)) for each in itertools.product(*levels.values())]


def _listed(value: object) -> list[object] | None:
    if isinstance(value, str):
        return [each.strip() for each in value.split(",")] if "," in value else None
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value[: MAX_VARIANTS + 1]) if isinstance(value, list | tuple | range) else None
