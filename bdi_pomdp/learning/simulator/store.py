"""The experience file: a NumPy archive of a JSON header and plain arrays, never pickled."""

import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from bdi_pomdp.agents.capabilities import rules_of
from bdi_pomdp.agents.simulation import AnyWorld
from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.files import PathLike, atomic_write, require_writable
from bdi_pomdp.learning.estimation.decisions import Column, Decisions, Floats, Label
from bdi_pomdp.learning.simulator.experience import (
    Batch,
    Contender,
    Experience,
    Point,
    Race,
    Record,
)
from bdi_pomdp.learning.simulator.sampler import Task, run_task
from bdi_pomdp.trials.running import trial_seeds

FORMAT, FORMAT_VERSION = "bdi-pomdp experience", 1
_ARRAYS = ("choices", "rewards", "durations", "ends", "chances")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, TypeError, ValueError)
_ANOTHER_FILE = [Give("experience", "FILE", "with another name")]
_REPLAYED_DECISIONS = 20


class _State(BaseModel):
    """The fields of `Experience` that are stored as they are."""

    world: dict[str, Any]
    seed: int
    spent: int
    budget: int
    next_trial: int
    longest_trial: int
    mean_trial: float
    tuned_with: int
    rules: list[str]
    standing: dict[str, Contender]
    curve: list[Point]
    promising: bool


class _Race(BaseModel):
    first: int
    records: list[tuple[Contender, int, int, int]]
    """Each contender's trials, decisions and firings."""


class _Header(BaseModel):
    format: str = FORMAT
    version: int = FORMAT_VERSION
    state: _State
    races: dict[str, _Race]
    labels: dict[str, tuple[Label, ...] | None]
    batches: list[tuple[tuple[int, int, int], Contender, bool, int]]


def save_experience(experience: Experience, path: PathLike) -> None:
    batches = sorted(experience.batches, key=lambda batch: batch.order)
    joined = Decisions.join([batch.decisions for batch in batches])
    arrays = {name: getattr(joined, name) for name in _ARRAYS}
    arrays["features"] = np.array([column.values for column in joined.features.values()])
    races = {}
    for name in ("pilot", "tuning", "judging"):
        if race := getattr(experience, name):
            records = race.records.items()
            counts = [(each, len(r.scores), r.decisions, r.firings) for each, r in records]
            races[name] = _Race(first=race.first, records=counts)
            arrays[name] = np.concatenate([[], *(record.scores for _, record in records)])
    header = _Header(
        state=_State(**{name: getattr(experience, name) for name in _State.model_fields}),
        races=races,
        labels={name: column.labels for name, column in joined.features.items()},
        batches=[(*batch[:3], len(batch.decisions)) for batch in batches],
    )
    text = np.frombuffer(header.model_dump_json().encode(), np.uint8)
    with atomic_write(path) as file:
        np.savez_compressed(file, allow_pickle=False, experience=text, **arrays)


def open_experience(path: PathLike | None, world: Mapping[str, object], seed: int) -> Experience:
    """What the file holds, which must be of this world and seed. With no file, nothing yet."""
    described = json.loads(json.dumps(world))
    if path is not None:
        require_writable(path)
    if path is None or not Path(path).exists():
        return Experience(described, seed)
    try:
        with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            experience = _read(archive, path)
    except InputError:
        raise
    except _DAMAGE as error:
        cause = f"{path} is not an experience file, or is damaged"
        raise InputError(cause, remedies=_ANOTHER_FILE) from error
    kept, asked = (
        {"seed": number, "varied": {}, **each, **each.get("settings", {}), "settings": None}
        for number, each in ((experience.seed, experience.world), (seed, described))
    )
    for name in kept.keys() & asked.keys():
        if kept[name] != asked[name]:
            cause = f"{path} holds experience with {name} {kept[name]}, not {asked[name]}"
            raise InputError(cause, remedies=_ANOTHER_FILE)
    return experience


def require_same_world(
    experience: Experience, worlds: Sequence[AnyWorld], path: PathLike | None
) -> int:
    """Replay the first trial's start, since the world may have changed. Returns the cost."""
    pilot = experience.pilot
    first = [batch for batch in experience.batches if batch.order == (pilot.first, 0, 0)]
    if not first:
        return 0
    cause = f"the world, its rules or its features have changed since {path} was written"
    # Only a rule's name is taken from the file, never anything to import.
    known = {key.partition(":")[0] for key in rules_of(worlds[0])}
    named = [*experience.standing.values(), *(batch.contender for batch in experience.batches)]
    named += (experience.judging or pilot).records
    for rule in [*experience.rules, *(each.rule for each in named)]:
        if rule.partition(":")[0] not in known:
            raise InputError(cause, remedies=_ANOTHER_FILE)
    seeds = trial_seeds(experience.seed, pilot.first, pilot.first + 1)
    now = run_task(worlds, Task(first[0].contender, seeds, _REPLAYED_DECISIONS, True)).decisions
    # A team's decisions are kept member by member, so only the first member's line up.
    count = 0 if now is None else int(np.flatnonzero(now.ends)[0]) + 1
    if now is None or _start(now, count) != _start(first[0].decisions, count):
        raise InputError(cause, remedies=_ANOTHER_FILE)
    return len(now)


def _start(decisions: Decisions, count: int) -> tuple[object, ...]:
    """The first decisions, to the digits on which machines agree, but for the last reward."""

    def shown(values: Floats, labels: Sequence[Label] | None = None) -> list[object]:
        return [f"{each:.5g}" if labels is None else labels[int(each)] for each in values]

    features = {name: shown(c.values[:count], c.labels) for name, c in decisions.features.items()}
    return features, shown(decisions.rewards[: count - 1]), shown(decisions.durations[: count - 1])


def _read(archive: Mapping[str, NDArray[Any]], path: PathLike) -> Experience:
    found = json.loads(archive["experience"].tobytes())
    if found["format"] != FORMAT:
        raise ValueError(found["format"])
    if found["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {found['version']}, newer than this release reads "
            f"({FORMAT_VERSION}); upgrade bdi-pomdp"
        )
    header = _Header.model_validate(found)
    experience = Experience(**dict(header.state))
    for name in header.races.keys() & {"pilot", "tuning", "judging"}:
        race, scores = Race(header.races[name].first), archive[name]
        for contender, trials, decisions, firings in header.races[name].records:
            race.records[contender] = Record(scores[:trials], decisions, firings)
            scores = scores[trials:]
        setattr(experience, name, race)
    values, arrays, start = archive["features"], [archive[name] for name in _ARRAYS], 0
    for order, contender, explores, count in header.batches:
        rows, start = slice(start, start + count), start + count
        columns = zip(header.labels.items(), values, strict=True)
        features = {name: Column(column[rows], labels) for (name, labels), column in columns}
        made = Decisions(features, *(each[rows] for each in arrays))
        experience.batches.append(Batch(order, contender, explores, made))
    if any(len(each) != start for each in (values.T, *arrays)):
        raise ValueError("the arrays do not fit the header")
    return experience
