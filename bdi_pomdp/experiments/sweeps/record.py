"""The record of an experiment, and the rules for running another in the same folder."""

import re
import warnings
from collections.abc import Iterator, Sequence

from bdi_pomdp.common.errors import Note
from bdi_pomdp.common.version import software
from bdi_pomdp.experiments.folder import FORMAT, FolderKind, Record, ResultFolder
from bdi_pomdp.experiments.sweeps.design import Experiment
from bdi_pomdp.experiments.sweeps.store import Store
from bdi_pomdp.reports.labels import show

TRIALS, TUNING, SUMMARY, ANOVA = "trials.csv", "tuning.csv", "summary.csv", "anova.csv"
SWEEP = FolderKind("experiment", "store.sqlite", (TRIALS, SUMMARY, TUNING, ANOVA))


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


def claim(store: Store, experiment: Experiment, folder: ResultFolder) -> Record:
    """Make the folder this experiment's. It may extend the one that is there, not replace it."""
    record = record_of(experiment)
    if folder.overwrite:
        store.clear()
        replace_extras(store, folder, [])
    # A run that failed before its first trial leaves nothing to protect.
    stored = None if store.is_empty() else store.note("experiment")
    held = stored or (folder.held.get("finished") and folder.held)
    folder.claim(record | {"finished": False}, _differences(held, record) if held else ())
    for change in _changes(stored, record) if stored else ():
        warnings.warn(f"{change}; the earlier rows stay in {folder.store}", Note, stacklevel=2)
    store.set_note("experiment", record)
    return record


def replace_extras(store: Store, folder: ResultFolder, written: Sequence[str]) -> None:
    """Remove the figures and tables that the last run wrote and this one did not."""
    # A store may come from someone else, so its names must stay inside the folder.
    ours = re.compile(rf"{TUNING}|{ANOVA}|figures/[\w-]+\.(svg|pdf|png)")
    folder.remove(filter(ours.fullmatch, set(store.note("extras", [])) - set(written)))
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
    worlds = {world["name"]: world for world in asked["worlds"]}
    for old in held["worlds"]:
        new = worlds[old["name"]]
        if dropped := [label for label in old["agents"] if label not in new["agents"]]:
            yield f"the results now leave out {_list(dropped)}"
        if old["fingerprint"] != new["fingerprint"]:
            yield f"the code or files of {old['name']} have changed, so its trials run again"
            continue
        for label, fingerprint in old["agents"].items():
            if new["agents"].get(label, fingerprint) != fingerprint:
                yield f"{label} has changed since its trials ran, so they run again"


def _list(values: Sequence[object]) -> str:
    return ",".join(map(show, values[:8])) + ",..." * (len(values) > 8)
