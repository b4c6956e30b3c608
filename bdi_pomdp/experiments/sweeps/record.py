"""The record of an experiment, and the rules for running another in the same folder."""

import re
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import require_writable
from bdi_pomdp.common.version import software
from bdi_pomdp.experiments.sweeps.design import Experiment, show
from bdi_pomdp.experiments.sweeps.store import FORMAT, Store

STORE, RECORD, REPORT, FIGURES = "store.sqlite", "experiment.json", "report.html", "figures"
TRIALS, TUNING, SUMMARY, ANOVA = "trials.csv", "tuning.csv", "summary.csv", "anova.csv"
_REMEDY = "choose another folder, or pass --overwrite to discard what is there"

Record = dict[str, Any]


def record_of(experiment: Experiment) -> Record:
    """The settings, seeds and versions, as JSON values."""
    tuning = {"tuning_seed": experiment.tuning_seed, "tuning_trials": experiment.tuning_trials}
    return {
        "format": FORMAT,
        "title": experiment.title,
        "seed": experiment.seed,
        "trials": experiment.trials,
        "trial_seeds": "seed * 2**32 + trial",
        **(tuning if experiment.tuning_trials else {}),
        "measure": experiment.measure,
        "minimize": experiment.minimize,
        "baseline": experiment.baseline,
        "worlds": [
            {
                "name": sweep.world,
                "fingerprint": sweep.fingerprint,
                "settings": sweep.settings,
                "agents": {e.label: e.fingerprint for e in [*sweep.agents, *sweep.candidates]},
                "tuned": {name: [e.label for e in group] for name, group in sweep.tuned.items()},
            }
            for sweep in experiment.sweeps
        ],
        "versions": software(),
    }


def check_folder(folder: Path, overwrite: bool, marker: str = STORE) -> None:
    """Refuse a folder that cannot be written, or whose files of the same names are not ours."""
    require_writable(folder / marker)
    if not overwrite and not (folder / marker).exists():
        for name in (TRIALS, SUMMARY, RECORD, REPORT):
            if (folder / name).exists():
                raise InputError(f"{folder} already holds another {name}; {_REMEDY}")


def create_folder(folder: Path) -> Path:
    """Make the folder, and return its store's path."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create {folder}: {error.strerror or error}") from error
    for draft in folder.glob(f".{'[0-9a-f]' * 32}.part"):
        # A run that was killed while it wrote trials.csv leaves a large one.
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > 60:
                draft.unlink()
    return folder / STORE


def claim(store: Store, record: Record, folder: Path, overwrite: bool) -> None:
    """Make the store this experiment's. It may extend the one that is there, but not replace it."""
    held = store.note("experiment")
    if overwrite:
        store.clear()
        # If this run is cut short, they must not be taken for its results.
        for name in (REPORT, SUMMARY, TRIALS):
            (folder / name).unlink(missing_ok=True)
        replace_extras(store, folder, [])
    elif held and not store.is_empty():
        if difference := next(_differences(held, record), None):
            raise InputError(f"{folder} holds a different experiment ({difference}); {_REMEDY}")
        for change in _changes(held, record):
            warnings.warn(
                f"{change}; the earlier rows stay in {folder / STORE}", Note, stacklevel=2
            )
    store.set_note("experiment", record)


def replace_extras(store: Store, folder: Path, written: Sequence[str]) -> None:
    """Remove the figures and tables that the last run wrote and this one did not."""
    for name in set(store.note("extras", [])) - set(written):
        # A store may come from someone else, so its names must stay inside the folder.
        if name in (TUNING, ANOVA) or re.fullmatch(rf"{FIGURES}/[\w-]+\.(svg|pdf|png)", name):
            (folder / name).unlink(missing_ok=True)
    store.set_note("extras", list(written))


def _differences(held: Record, asked: Record) -> Iterator[str]:
    if held["seed"] != asked["seed"]:
        yield f"seed {held['seed']} there, {asked['seed']} here"
    worlds = {world["name"]: world for world in asked["worlds"]}
    for old in held["worlds"]:
        if (new := worlds.get(old["name"])) is None:
            yield f"world {old['name']} there, {_list(list(worlds))} here"
            continue
        for name, values in old["settings"].items():
            now = new["settings"].get(name, [])
            if not set(map(show, values)) <= set(map(show, now)):
                yield f"{name} {_list(values)} there, {_list(now) or 'none'} here"
        if not old["agents"].keys() & new["agents"].keys():
            yield f"agents {_list(list(old['agents']))} there, {_list(list(new['agents']))} here"


def _changes(held: Record, asked: Record) -> Iterator[str]:
    if asked["trials"] < held["trials"]:
        yield f"the results now cover {asked['trials']:,} of the {held['trials']:,} trials"
    worlds: Mapping[str, Any] = {world["name"]: world for world in asked["worlds"]}
    for old in held["worlds"]:
        new = worlds[old["name"]]
        if dropped := [label for label in old["agents"] if label not in new["agents"]]:
            yield f"the results now leave out {_list(dropped)}"
        if (old["fingerprint"], list(old["settings"])) != (
            new["fingerprint"],
            list(new["settings"]),
        ):
            yield f"the code or files of {old['name']} have changed, so its trials run again"
            continue
        for label, fingerprint in old["agents"].items():
            if new["agents"].get(label, fingerprint) != fingerprint:
                yield f"{label} has changed since its trials ran, so they run again"


def _list(values: Sequence[Any]) -> str:
    return ",".join(map(show, values[:8])) + ",..." * (len(values) > 8)
