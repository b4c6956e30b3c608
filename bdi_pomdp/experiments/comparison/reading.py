"""Read a line-up from its TOML file, and models and solvers as they were typed."""

import inspect
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.settings import Settings
from bdi_pomdp.experiments.comparison.lineup import Conditions, Problem, Variant, read_variant
from bdi_pomdp.experiments.comparison.sources import Family, MDPArrays, MetaModel, POMDPArrays
from bdi_pomdp.formats.model_files import read_model
from bdi_pomdp.formats.toml import TomlTable, read_toml
from bdi_pomdp.models.families import FAMILIES
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.worlds.meta_model import model_named
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings
from bdi_pomdp.worlds.tileworld.world import Tileworld

DEFAULT_LINEUP = Path(__file__).with_name("default.toml")
META_MODELS = ("cost-aware", "paper")


class _ModelOptions(Settings):
    name: str | None = Field(None, min_length=1)
    tolerance: float | None = Field(None, gt=0)
    discount: float | None = Field(None, ge=0, le=1)


class _FamilyOptions(_ModelOptions):
    size: int | None = Field(None, ge=2, le=10**12)
    seed: int = Field(0, ge=0)


class LineupFile(NamedTuple):
    """A file's parts. Each is read only when it is wanted, as flags may replace it."""

    top: TomlTable
    folder: Path

    @classmethod
    def read(cls, path: PathLike) -> "LineupFile":
        top = read_toml(path)
        top.allow(["title", "solvers", "models", "solver", "model", *Conditions.model_fields])
        return cls(top, Path(path).parent)

    def conditions(self) -> dict[str, Any]:
        given = {
            key: value for key, value in self.top.entries.items() if key in Conditions.model_fields
        }
        for key, value in given.items():
            with self.top.blame(key):
                Conditions.read({key: value})
        return given

    def variants(self) -> list[Variant]:
        typed = self._names("solvers")
        with self.top.blame("solvers"):
            variants = [read_variant(name) for name in typed]
        for table in self.top.tables("solver"):
            table.allow(Variant.model_fields)
            solver, options = _split(table, "solver")
            with table.blame(None):
                variants.append(read_variant(solver, **options))
        return variants

    def problems(self, settings: Mapping[str, Any]) -> list[Problem]:
        typed = self._names("models")
        with self.top.blame("models"):
            problems = [read_problem(name, {}, settings, self.folder) for name in typed]
        for table in self.top.tables("model"):
            table.allow(["model", *_FamilyOptions.model_fields, *TileworldSettings.model_fields])
            model, options = _split(table, "model")
            with table.blame(None):
                problems.append(read_problem(model, options, settings, self.folder))
        return problems

    def _names(self, key: str) -> list[str]:
        given = self.top.get(key, (list, str), [])
        names = split_names(given) if isinstance(given, str) else given
        for name in names:
            if not isinstance(name, str):
                raise self.top.error(key, f"{key} should be names in quotes, not {name!r:.80}")
        if key in self.top.entries and not names:
            raise self.top.error(key, f"{key} is empty; list at least one")
        return names


def read_problem(
    model: Any, options: Mapping[str, Any], settings: Mapping[str, Any], folder: Path = Path()
) -> Problem:
    """A model, a file, `family:size` or `meta-level model:grid`. `settings` are Tileworld's."""
    if isinstance(model, str):
        word, colon, number = (part.strip() for part in model.casefold().partition(":"))
        if word in FAMILIES:
            return _family(word, {**options, "size": number} if colon else options)
        if (word := word.replace("_", "-")) in META_MODELS:
            return _meta_model(word, {**options, "grid": number} if colon else options, settings)
        if not (folder / model).exists() and not re.search(r"[./\\]", model):
            raise InputError(unknown("model", word, [*FAMILIES, *META_MODELS, "or a file"]))
    given = _ModelOptions.read(options)
    name = given.name
    if isinstance(model, str | os.PathLike):
        name = name or Path(model).name
        model = read_model(folder / model, discount=given.discount)
    if not isinstance(model, MDP | POMDP):
        raise InputError(f"a model is a name, a file, an MDP or a POMDP, not {model!r:.80}")
    try:
        source = MDPArrays.of(model) if isinstance(model, MDP) else POMDPArrays.of(model)
    except InputError as error:
        raise InputError(f"{name or 'the model'}: {error}") from None
    return Problem(name or f"model {source.describe()['digest'][:6]}", source, given.tolerance)


def _family(word: str, options: Mapping[str, Any]) -> Problem:
    given = _FamilyOptions.read(options)
    size = given.size or inspect.signature(FAMILIES[word]).parameters["size"].default
    family = Family(word, size, given.seed, given.discount)
    family.require_room()
    shown = {key: options[key] for key in ("seed", "discount") if key in options}
    return Problem(given.name or _label(f"{word}:{size}", shown), family, given.tolerance)


def _meta_model(word: str, options: Mapping[str, Any], flags: Mapping[str, Any]) -> Problem:
    own = {key: value for key, value in options.items() if key in _ModelOptions.model_fields}
    typed = {**{key: value for key, value in options.items() if key not in own}, **flags}
    given, settings = _ModelOptions.read(own), TileworldSettings.read(typed)
    model_named(Tileworld, word).checked_discount(given.discount)
    # The run's values, their copies on the way to the check, and the check's own.
    model_named(Tileworld, word).check(Tileworld(**dict(settings)), vectors=5)
    shown = {
        key: value for key, value in {**typed, **own}.items() if key not in ("grid", "tolerance")
    }
    name = given.name or _label(f"{word}:{settings.grid}", shown)
    return Problem(name, MetaModel(word, settings, given.discount), given.tolerance)


def _label(name: str, options: Mapping[str, Any]) -> str:
    return " ".join([name, *(f"{key}={value}" for key, value in options.items())])


def _split(table: TomlTable, key: str) -> tuple[str, dict[str, Any]]:
    """What a [[solver]] or [[model]] table is of, and its options."""
    options = {other: value for other, value in table.entries.items() if other != key}
    # With `name = "auto"` alone, the name is what is meant.
    chosen = table.get(key, str) or options.pop("name", None)
    if not isinstance(chosen, str):
        raise table.error(None, f'this [[{key}]] needs a line {key} = "..."')
    return chosen, options
