"""What a comparison is: which solvers face which models, under which caps."""

from collections import Counter
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

from pydantic import Field

from bdi_pomdp.common.arguments import plain_name
from bdi_pomdp.common.errors import InputError, missing_extra, unknown
from bdi_pomdp.common.settings import Settings
from bdi_pomdp.experiments.comparison.peers import PEER_SOLVERS, PEERS, STORM_SOLVERS
from bdi_pomdp.experiments.comparison.sources import (
    BOUNDED,
    DISCOUNTED,
    GENERAL,
    META,
    PARTIAL,
    REACHABILITY,
    Source,
)
from bdi_pomdp.solvers import table
from bdi_pomdp.trials.running import MAX_SEED

OUTCOMES = SOLVED, FAILED, TIMED_OUT = "solved", "failed", "timed out"

# The solvers that take each kind of model.
SOLVERS: dict[str, tuple[str, ...]] = {
    DISCOUNTED: (*table.MDP_SOLVERS, *PEER_SOLVERS),
    GENERAL: tuple(table.MDP_SOLVERS),
    REACHABILITY: (*table.MDP_SOLVERS, *STORM_SOLVERS),
    BOUNDED: ("auto", "value-iteration", *STORM_SOLVERS),
    PARTIAL: tuple(table.POMDP_SOLVERS),
    META: tuple(table.OPERATOR_SOLVERS),
}
TOLERANCES = dict.fromkeys(SOLVERS, table.MDP_TOLERANCE) | {PARTIAL: table.POMDP_TOLERANCE}

MAX_RUNS = 100_000
MAX_SOLVERS = 32


class Conditions(Settings):
    """What holds for every run."""

    time_limit: float = Field(10.0, gt=0, le=10**6)
    memory_limit: float = Field(4.0, gt=0, le=10**5)
    """In GB, beyond what the process holds when the clock starts."""
    repeats: int = Field(3, ge=1, le=1000)
    trials: int = Field(500, ge=2, le=10**6)
    seed: int = Field(0, ge=0, le=MAX_SEED)
    threads: int = Field(1, ge=1, le=1024)
    tolerance: float | None = Field(None, gt=0)


class Variant(Settings):
    """A solver with its options."""

    name: str = Field(min_length=1)
    solver: str
    tolerance: float | None = Field(None, gt=0)
    threads: int | None = Field(None, ge=1, le=1024)

    def takes(self, kind: str) -> bool:
        return self.solver in SOLVERS[kind]


class Configuration(NamedTuple):
    """A variant with the tolerance and threads that it gets on one model."""

    name: str
    solver: str
    tolerance: float
    threads: int


class Instance(NamedTuple):
    """A model to solve, under the name that the results give it."""

    name: str
    source: Source
    tolerance: float | None = None
    from_world: bool = False


def read_variant(solver: str, **options: object) -> Variant:
    """A variant of one of our solvers or of an installed peer's, named after it by default."""
    plain = plain_name(solver)
    known = list(dict.fromkeys(name for names in SOLVERS.values() for name in names))
    if plain in PEERS:
        plain = f"{plain}:{PEERS[plain].methods[-1]}"
    if plain not in known:
        raise InputError(unknown("solver", solver, known))
    if plain in PEER_SOLVERS and find_spec(PEERS[peer := plain.partition(":")[0]].module) is None:
        raise missing_extra(PEERS[peer].distribution or peer, PEERS[peer].extra)
    return Variant.read({"name": plain, "solver": plain, **options})


@dataclass(frozen=True)
class Comparison:
    title: str
    variants: tuple[Variant, ...]
    instances: tuple[Instance, ...]
    conditions: Conditions

    def __post_init__(self) -> None:
        for what, named in (("solver", self.variants), ("model", self.instances)):
            if not named:
                raise InputError(f"there is no {what} to compare; give at least one")
            name, count = Counter(each.name for each in named).most_common(1)[0]
            if count > 1:
                raise InputError(f"two {what}s are named {name!r}; drop one, or name it otherwise")
        if len(self.variants) > MAX_SOLVERS:
            raise InputError(f"{len(self.variants)} solvers are over the limit of {MAX_SOLVERS}")
        for instance in self.instances:
            if not self.configurations(instance):
                kind = instance.source.kind
                raise InputError(
                    f"none of the solvers takes the {kind} {instance.name}; "
                    f"add one of {', '.join(SOLVERS[kind])}"
                )
        for variant in self.variants:
            if not any(variant.takes(instance.source.kind) for instance in self.instances):
                kind = next(kind for kind in SOLVERS if variant.takes(kind))
                raise InputError(
                    f"{variant.name} takes none of the models; drop it, or add a {kind}"
                )
        if (runs := sum(map(self.runs, self.instances))) > MAX_RUNS:
            raise InputError(f"{runs:,} runs are over the limit of {MAX_RUNS:,}; ask for fewer")

    def configurations(self, instance: Instance) -> list[Configuration]:
        kind, threads = instance.source.kind, self.conditions.threads
        tolerance = instance.tolerance or self.conditions.tolerance or TOLERANCES[kind]
        return [
            Configuration(v.name, v.solver, v.tolerance or tolerance, v.threads or threads)
            for v in self.variants
            if v.takes(kind)
        ]

    def runs(self, instance: Instance) -> int:
        return len(self.configurations(instance)) * self.conditions.repeats

    def describe(self) -> dict[str, object]:
        """All that decides the results, as JSON."""
        models = [
            {"name": name, "kind": source.kind, "tolerance": tolerance, **source.describe()}
            for name, source, tolerance, _ in self.instances
        ]
        solvers = [variant.model_dump() for variant in self.variants]
        return {**self.conditions.model_dump(), "solvers": solvers, "models": models}
