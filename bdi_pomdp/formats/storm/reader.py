"""Have Storm build the model in a file, with its constants set, for one of its properties."""

import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.errors import Give, InputError, Note, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.storm.conversion import convert, require_solvable
from bdi_pomdp.formats.storm.library import StormObject, storm_errors, stormpy
from bdi_pomdp.formats.storm.properties import translate
from bdi_pomdp.formats.text import format_suffix, read_text
from bdi_pomdp.models.mdp import MDP

Constants = Mapping[str, object] | str | None

_PROPERTY_SUFFIXES = (".props", ".pctl", ".prctl")
_FORMS = {
    "int": (r"[-+]?\d+", "a whole number"),
    "bool": ("true|false", "true or false"),
    "rational": (r"[-+]?(\d+/\d+|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?)", "a number"),
}


class StormFile(NamedTuple):
    """A parsed file: its program (None for DRN, which is explicit), and its properties by name."""

    path: PathLike
    program: StormObject
    properties: dict[str, StormObject]
    encoding: str | None

    @classmethod
    def parse(
        cls, path: PathLike, properties: PathLike | None = None, encoding: str | None = None
    ) -> "StormFile":
        storm, suffix, program, listed = stormpy(), format_suffix(path), None, []
        with storm_errors(path):
            if suffix == ".jani":
                program, listed = storm.parse_jani_model_from_string(read_text(path, encoding))
            elif suffix != ".drn":
                with _plain_copy(path, encoding) as copy:
                    program = storm.parse_prism_program(copy, prism_compatibility=True)
        if program is not None:
            with _within(path):
                require_solvable(program.model_type)
        if properties := properties or (
            None if suffix == ".jani" else _properties_beside(Path(path))
        ):
            with storm_errors(properties):
                listed += storm.parse_properties(read_text(properties, encoding), program)
        return cls(path, program, {each.get_name(): each for each in listed}, encoding)

    def find(self, asked: str) -> StormObject:
        """The property of this name, or the one that this formula states."""
        if not isinstance(asked, str):
            raise InputError(f"property should be a name or a formula, not {asked!r:.80}")
        if asked in self.properties:
            return self.properties[asked]
        if "[" in asked:
            with storm_errors("the property"):
                return stormpy().parse_property(asked, self.program)
        if self.properties:
            complaint = unknown("property", asked, self.properties)
            raise InputError(f"{self.path}: {complaint}", setting="property")
        remedies = Give("properties", "FILE"), 'write it as a formula, such as Pmax=? [F "goal"]'
        raise InputError(f"{self.path} names no property {asked!r}", remedies=remedies)

    def open_constants(self) -> set[str]:
        listed = [each for each in getattr(self.program, "constants", ()) if not each.defined]
        listed += [c for each in self.properties.values() for c in each.get_undefined_constants()]
        return {each.name for each in listed}

    def instantiated(
        self, constants: Constants, asked: StormObject
    ) -> tuple[StormObject, StormObject]:
        """The program and the property, if there are any, with their constants set."""
        if self.program is None:
            return None, asked
        with _within(self.path):
            definitions = _definitions(self.program, asked, constants)
        with storm_errors(self.path):
            program, given = stormpy().instantiate_constants(self.program, definitions, asked)
        return program, next(iter(given), None)

    def build(
        self, constants: Constants, asked: StormObject, whole: bool = False
    ) -> tuple[StormObject, StormObject]:
        """Storm's model, and the property with its constants set.

        Unless it is wanted `whole`, the model goes no further than the property's goal.
        """
        storm = stormpy()
        if self.program is None:
            options = storm.io.DirectEncodingParserOptions()
            options.build_choice_labeling = True
            with storm_errors(self.path), _plain_copy(self.path, self.encoding) as copy:
                return storm.build_model_from_drn(copy, options=options), asked
        program, asked = self.instantiated(constants, asked)
        given = [] if asked is None else [asked]
        with storm_errors(self.path):
            with _within(self.path):
                for each in given:
                    translate(each, has_choices=program.model_type.name == "MDP")
            # Storm stops at the goal only if it is given a single formula.
            described = storm.io.SymbolicModelDescription(program)
            options = storm.BuilderOptions(given * (1 + whole) or None, described)
            if whole or not given:
                options.set_build_all_labels()
                options.set_build_all_reward_models()
            options.set_build_state_valuations()
            options.set_build_choice_labels()
            # Without this, a variable that leaves its range wraps round in silence.
            options.set_add_out_of_bounds_state()
            built = storm.build_model(program, options=options)
        if built.labeling.contains_label("out_of_bounds"):
            raise InputError(
                f"{self.path}: an update takes a variable out of its range; widen the range, or "
                "guard the command"
            )
        return built, asked

    def model(self, constants: Constants, property: str | None, discount: float | None) -> MDP:
        """A file's only property is taken without being asked for."""
        only = next(iter(self.properties.values())) if len(self.properties) == 1 else None
        asked = only if property is None else self.find(property)
        built, asked = self.build(constants, asked, whole=property is None)
        variables = getattr(self.program, "global_variables", ())
        transient = [each.name for each in variables if each.is_transient]
        with _within(self.path):
            model = from_stormpy(built, asked, transient)
        if discount is not None and property is None:
            model.query, model.question = {}, None
        elif discount is not None and discount != model.discount:
            raise InputError(f"{self.path}: the property sets the discount; leave one of them out")
        model.property_names = tuple(self.properties)
        return model if discount is None else model.with_discount(discount)


def read_program(
    path: PathLike,
    discount: float | None = None,
    encoding: str | None = None,
    constants: Constants = None,
    property: str | None = None,
    properties: PathLike | None = None,
) -> MDP:
    """Read a PRISM or JANI file."""
    return StormFile.parse(path, properties, encoding).model(constants, property, discount)


def read_drn(
    path: PathLike,
    discount: float | None = None,
    encoding: str | None = None,
    property: str | None = None,
    properties: PathLike | None = None,
) -> MDP:
    return StormFile.parse(path, properties, encoding).model(None, property, discount)


def from_stormpy(built: StormObject, asked: StormObject, transient: list[str] | None = None) -> MDP:
    storm = stormpy()
    if not getattr(built, "is_sparse_model", False):
        raise InputError(
            f"expected a sparse model from stormpy.build_model, not a {type(built).__name__}"
        )
    require_solvable(built.model_type)
    if built.supports_parameters or built.supports_uncertainty:
        raise InputError("the model has parameters or intervals; build it with plain numbers")
    if not isinstance(asked, str | storm.logic.Property | storm.logic.Formula | None):
        raise InputError(f"property should be one property or formula, not {asked!r:.80}")
    with storm_errors("the property"):
        asked = storm.parse_property(asked) if isinstance(asked, str) else asked
        has_choices = built.nr_choices > built.nr_states
        model = convert(built, asked and translate(asked, has_choices), transient or ())
    starts = len(built.initial_states)
    if starts > 1 and not (model.question and model.question.over_starts):
        cause = f"the model has {starts:,} initial states, which were taken as equally likely"
        warnings.warn(cause, Note, stacklevel=2)
    return model


def typed_constants(constants: Constants) -> dict[str, str]:
    """Each constant's value, as Storm spells it."""
    if isinstance(constants, str):
        parts = [each.partition("=") for each in split_names(constants)]
        constants = {name.strip(): value for name, _, value in parts}
    if not isinstance(constants, Mapping | None):
        raise InputError(f'constants should be a dict such as {{"K": 4}}, not {constants!r:.80}')
    return {name: str(value).strip().lower() for name, value in (constants or {}).items()}


def _definitions(program: StormObject, asked: StormObject, constants: Constants) -> str:
    """The constants as Storm wants them, once each is known to be open and of the right type."""
    given = typed_constants(constants)
    types = {each.name: str(each.type) for each in program.constants if not each.defined}
    needed = [*types, *(each.name for each in (asked.get_undefined_constants() if asked else ()))]
    for name, value in given.items():
        if any(each.name == name and each.defined for each in program.constants):
            raise InputError(f"the file sets the constant {name} itself; leave it out")
        if name not in types and not program.expression_manager.has_variable(name):
            raise InputError(unknown("constant", name, needed), setting="constants")
        pattern, wanted = _FORMS.get(types.get(name, ""), (".+", "given a value"))
        if not re.fullmatch(pattern, value):
            raise InputError(f"the constant {name} should be {wanted}, not {value!r}")
    if missing := [name for name in dict.fromkeys(needed) if name not in given]:
        raise InputError(
            f"no value for the constant{'s' * (len(missing) > 1)} {', '.join(missing)}",
            setting="constants",
            remedies=[Give("constants", dict.fromkeys(missing, "VALUE"))],
        )
    return ",".join(f"{name}={value}" for name, value in given.items())


def _properties_beside(path: Path) -> Path | None:
    """For `consensus.2.prism`, that is `consensus.2.props` or else `consensus.props`."""
    parts = path.name.split(".")
    stems = (".".join(parts[:count]) for count in range(len(parts) - 1, 0, -1))
    files = (path.with_name(stem + suffix) for stem in stems for suffix in _PROPERTY_SUFFIXES)
    return next((file for file in files if file.is_file()), None)


@contextmanager
def _plain_copy(path: PathLike, encoding: str | None) -> Iterator[Path]:
    """Storm reads only files, and takes them for unpacked ASCII."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, Path(path).name.removesuffix(".gz"))
        copy.write_text(read_text(path, encoding), "ascii", "replace")
        yield copy


@contextmanager
def _within(path: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error.within(path) from None
