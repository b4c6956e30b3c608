"""What a user asked of `compare`, gathered from a TOML file and from arguments, and checked."""

import inspect
import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from bdi_pomdp.common.arguments import plain_name, split_names
from bdi_pomdp.common.blame import blamed
from bdi_pomdp.common.errors import InputError, Note, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.common.settings import Settings
from bdi_pomdp.experiments.comparison import questions, sources
from bdi_pomdp.experiments.comparison.design import (
    Comparison,
    Conditions,
    Instance,
    Variant,
    read_variant,
)
from bdi_pomdp.formats.model_files import read_model
from bdi_pomdp.formats.storm.reader import Constants, typed_constants
from bdi_pomdp.formats.toml import TomlTable, read_toml
from bdi_pomdp.models.families import FAMILIES
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.worlds.meta_model import MetaModel, model_named, models_of
from bdi_pomdp.worlds.registry import (
    DEFAULT_WORLD,
    WorldMaker,
    make_world,
    settings_class,
    world_class,
)

DEFAULT_FILE = Path(__file__).with_name("default.toml")
# For models of one's own, unless solvers are named. Each meets the models that it takes.
USUAL_SOLVERS = (
    "auto, value-iteration, gauss-seidel, policy-iteration, modified-policy-iteration, search, pbvi"
)


class _ModelOptions(Settings):
    name: str | None = Field(None, min_length=1)
    tolerance: float | None = Field(None, gt=0)
    discount: float | None = Field(None, ge=0, le=1)


class _FamilyOptions(_ModelOptions):
    size: int | None = Field(None, ge=2, le=10**12)
    seed: int = Field(0, ge=0)


class ChosenWorld(NamedTuple):
    """The world whose meta-level models may be named, and the settings that were given for it."""

    make: WorldMaker
    settings: Mapping[str, object]


def plan_comparison(
    path: PathLike | None,
    models: object,
    solvers: str | Sequence[str] | None,
    conditions: Mapping[str, object],
    settings: Mapping[str, object],
    world: object = None,
    asked: Mapping[str, object] | None = None,
) -> Comparison:
    """Read and check everything, before any work starts. Arguments replace the file's keys.

    What is `asked`, such as a goal or a property, is asked of every model.
    """
    chosen = ChosenWorld(world_class(world or DEFAULT_WORLD), settings)
    if not isinstance(path, str | os.PathLike | None):
        raise InputError(f"lineup is a TOML file, not {path!r:.80}; give models as models=[...]")
    if settings:
        settings_class(chosen.make).read(settings)
    if path is None and models is None and (settings or world):
        models = [model_named(chosen.make, None).name]
    top = read_toml(path or DEFAULT_FILE)
    top.allow(["title", "solvers", "models", "solver", "model", *Conditions.model_fields])
    if not top.entries and models is None:
        raise top.error(None, 'it is empty; write keys such as models = ["garnet", "grid"]')
    # The default file's title, caps and solvers suit its own models only.
    if path is None and models is not None:
        top = TomlTable("", [], {})
    with top.blame():
        from_file = Conditions.read(
            {k: v for k, v in top.entries.items() if k in Conditions.model_fields}
        )
    checked = Conditions.read({**dict(from_file), **conditions})
    listed = _variants(top) if solvers is None else list(map(_variant, _listed(solvers)))
    variants = listed or list(map(read_variant, _listed(USUAL_SOLVERS) * (solvers is None)))
    instances = (
        _instances(top, chosen, asked or {})
        if models is None
        else _given_instances(models, chosen, asked or {})
    )

    # What was asked for by name is kept, to be refused if it cannot run.
    if solvers is None and (models is not None or not listed):
        variants = [each for each in variants if _meet([each], instances)] or variants
    if models is None and solvers is not None:
        instances = [each for each in instances if _meet(variants, [each])] or instances
    if (settings or world) and not any(each.from_world for each in instances):
        name = next(iter(settings), "world")
        raise InputError(f"{name} is for the meta-level models, and there is none")
    title = top.get("title", str) or "Solver comparison"
    return Comparison(title, tuple(variants), tuple(instances), checked)


def _meet(variants: Sequence[Variant], instances: Sequence[Instance]) -> bool:
    return any(variant.takes(each.source.kind) for variant in variants for each in instances)


def _listed(given: object) -> list:
    if isinstance(given, str):
        return split_names(given)
    return list(given) if isinstance(given, Iterable) else [given]


def _variant(solver: object) -> Variant:
    if not isinstance(solver, str):
        raise InputError(f"a solver is given by its name, not {solver!r:.80}")
    return read_variant(solver)


def _given_instances(
    models: object, world: ChosenWorld, asked: Mapping[str, object]
) -> list[Instance]:
    listed = [(model, dict(asked)) for model in _listed(models)]
    if isinstance(models, Mapping):
        listed = [(model, {"name": str(name), **asked}) for name, model in models.items()]
    return [each for model, options in listed for each in read_instances(model, options, world)]


def _variants(top: TomlTable) -> list[Variant]:
    names = _names(top, "solvers")
    with top.blame("solvers"):
        variants = list(map(read_variant, names))
    for table in top.tables("solver"):
        table.allow(Variant.model_fields)
        solver, options = _split(table, "solver")
        with table.blame():
            variants.append(read_variant(solver, **options))
    return variants


def _instances(top: TomlTable, world: ChosenWorld, asked: Mapping[str, object]) -> list[Instance]:
    names = _names(top, "models")
    with top.blame("models"):
        instances = [each for n in names for each in read_instances(n, asked, world, top.folder)]
    own = *_FamilyOptions.model_fields, *questions.KEYS, *questions.FILE_KEYS
    for table in top.tables("model"):
        table.allow(["model", *own, *settings_class(world.make).model_fields])
        model, options = _split(table, "model")
        with table.blame():
            instances += read_instances(model, {**options, **asked}, world, top.folder)
    return instances


def _names(top: TomlTable, key: str) -> list[str]:
    names = _listed(top.get(key, list[str] | str, []))
    if key in top.entries and not names:
        raise top.error(key, f"{key} is empty; list at least one")
    return names


def _split(table: TomlTable, key: str) -> tuple[str, dict[str, object]]:
    """What a [[solver]] or [[model]] table is of, and its options."""
    options = {other: value for other, value in table.entries.items() if other != key}
    # With `name = "auto"` alone, the name is what is meant.
    chosen = table.get(key, str) or options.pop("name", None)
    if not isinstance(chosen, str):
        raise table.error(None, f'this [[{key}]] needs a line {key} = "..."')
    return chosen, options


def read_instances(
    model: object, options: Mapping[str, object], world: ChosenWorld, folder: Path = Path()
) -> list[Instance]:
    """As `read_instance`, with any question. A folder, or a file of properties, gives several."""
    theirs = settings_class(world.make).model_fields if _is_offered(model, world) else {}
    asked = {key: options[key] for key in questions.KEYS if key in options and key not in theirs}
    of_file: dict[str, Any] = {key: options.get(key) for key in questions.FILE_KEYS}
    options = {key: value for key, value in options.items() if key not in asked | of_file}
    path = folder / model if isinstance(model, str | os.PathLike) else None
    if (
        path
        and not _is_offered(model, world)
        and str(model) not in FAMILIES
        and (path.is_dir() or questions.is_storm_file(path))
    ):
        given = _ModelOptions.read(options)
        of_file["properties"] = of_file["properties"] and folder / of_file["properties"]
        if path.is_dir() or not (asked or given.discount):
            if asked or given.discount:
                raise InputError(f"the files in {path} are compared on their own properties")
            return _property_instances(path, given, **of_file)
        model = read_model(path, discount=given.discount, **of_file)
        options = {"name": path.name, **options}
    elif unused := [key for key, value in of_file.items() if value is not None]:
        raise InputError(f"{unused[0]} is for PRISM, JANI and DRN files, not for {model}")
    elif asked and path and path.is_file():
        model = read_model(path, discount=_ModelOptions.read(options).discount)
        options = {"name": path.name, **options}
    instance = read_instance(model, options, world, folder)
    if not (asked or getattr(model, "query", None) or not getattr(model, "has_rewards", True)):
        return [instance]
    if not isinstance(model, MDP | POMDP) and instance.source.kind != sources.META:
        model = instance.source.build()
    if not isinstance(model, MDP):
        raise InputError(f"{next(iter(asked))} is for MDPs, and {instance.name} is none")
    for key in ("goal", "avoid"):
        if isinstance(typed := asked.get(key), str | list) and all(
            isinstance(t, str) for t in typed
        ):
            asked[key] = model.states_typed(key, [typed] if isinstance(typed, str) else typed)
    return [instance._replace(source=questions.AskedArrays.of(model, asked))]


def _is_offered(model: object, world: ChosenWorld) -> bool:
    offered = map(plain_name, models_of(world.make))
    return isinstance(model, str) and plain_name(model.partition(":")[0]) in offered


def _property_instances(
    path: Path,
    given: _ModelOptions,
    constants: Constants,
    property: str | None,
    properties: Path | None,
) -> list[Instance]:
    """An instance for each property. In a folder, a file that cannot be run is left out."""
    found = []
    for file, indexed in questions.folder_files(path) if path.is_dir() else [(path, {})]:
        try:
            values = indexed | typed_constants(constants)
            found += list(
                questions.file_properties(file, values, property, properties, path.is_dir())
            )
        except InputError as error:
            if not path.is_dir() or not find_spec("stormpy"):
                raise
            warnings.warn(Note(f"left out {error.cause}", remedies=error.remedies), stacklevel=2)
    return [
        Instance(
            (given.name if len(found) == 1 else given.name and f"{given.name} {name}") or name,
            source,
            given.tolerance,
        )
        for name, source in dict(found).items()
    ]


def read_instance(
    model: object, options: Mapping[str, object], world: ChosenWorld, folder: Path = Path()
) -> Instance:
    """A model, a file, `family:size`, or a meta-level model of the world as `name:grid`."""
    if isinstance(model, str):
        word, colon, number = map(plain_name, model.partition(":"))
        offered = {plain_name(name): each for name, each in models_of(world.make).items()}
        if word in FAMILIES:
            return _family(word, {**options, "size": number} if colon else options)
        if word in offered:
            options = {**options, sources.SIZE_SETTING: number} if colon else options
            return _from_world(offered[word], options, world)
        if not (folder / model).exists() and not re.search(r"[/\\]|\.\w", model):
            raise InputError(unknown("model", word, [*FAMILIES, *offered, "or a file"]))
    given = _ModelOptions.read(options)
    name = given.name
    if isinstance(model, str | os.PathLike):
        name = name or Path(model).name
        model = read_model(folder / model, discount=given.discount)
    source = _arrays(model, name or "the model")
    return Instance(name or f"model {source.describe()['digest']:.6}", source, given.tolerance)


def _arrays(model: object, name: str) -> sources.Source:
    if not isinstance(model, MDP | POMDP):
        raise InputError(f"a model is a name, a file, an MDP or a POMDP, not {model!r:.80}")
    if isinstance(model, POMDP) and model.discount == 1:
        raise InputError(f"{name}: a POMDP needs a discount below 1 to be compared; give it one")
    return sources.MDPArrays.of(model) if isinstance(model, MDP) else sources.POMDPArrays.of(model)


def _family(word: str, options: Mapping[str, object]) -> Instance:
    given = _FamilyOptions.read(options)
    size = given.size or inspect.signature(FAMILIES[word]).parameters["size"].default
    family = sources.Family(word, size, given.seed, given.discount)
    family.require_room()
    shown = {key: options[key] for key in ("seed", "discount") if key in options}
    return Instance(given.name or _label(f"{word}:{size}", shown), family, given.tolerance)


def _from_world(model: MetaModel, options: Mapping[str, object], chosen: ChosenWorld) -> Instance:
    """A model that the world builds as an MDP or a POMDP is compared as any other of its kind."""
    own = {key: value for key, value in options.items() if key in _ModelOptions.model_fields}
    typed = {**{key: value for key, value in options.items() if key not in own}, **chosen.settings}
    given = _ModelOptions.read(own)
    settings = settings_class(chosen.make).read(typed).model_dump(warnings=False)
    discount = model.checked_discount(given.discount)
    shown = {k: v for k, v in (typed | own).items() if k not in (sources.SIZE_SETTING, "tolerance")}
    size = settings.get(sources.SIZE_SETTING)
    name = given.name or _label(model.name + f":{size}" * (size is not None), shown)
    with blamed(f"the model {model.name}"):
        world = make_world(chosen.make, typed)
        # The run's values, their copies on the way to the check, and the check's own.
        model.check(world, vectors=5)
        if not model.implicit:
            source = _arrays(model.build(world, discount, None), name)
        else:
            source = sources.WorldModel(model, chosen.make, settings, given.discount)
    return Instance(name, source, given.tolerance, from_world=True)


def _label(name: str, options: Mapping[str, object]) -> str:
    return " ".join([name, *(f"{key}={value}" for key, value in options.items())])
