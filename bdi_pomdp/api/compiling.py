"""`compile`: from Tileworld's settings to a policy, and the cache that `evaluate` draws on."""

import functools
import hashlib
import json
import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import filelock
import platformdirs

from bdi_pomdp.common.arguments import checked_tolerance, plain_name
from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike, require_writable
from bdi_pomdp.common.progress import ErrorMeter, ShowProgress, or_silence
from bdi_pomdp.policies.loading import read_policy
from bdi_pomdp.worlds.tileworld import meta_models
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

TOLERANCES = {"cost-aware": 1e-6, "paper": 1e-6, "monitor": 2e-2}


def compile(
    *,
    model: str = "cost-aware",
    solver: str = "auto",
    tolerance: float | None = None,
    discount: float | None = None,
    time_limit: float | None = None,
    threads: int | None = None,
    progress: ShowProgress | None = None,
    output: PathLike | None = None,
    **settings: Any,
) -> Any:
    """Solve a meta-level model of Tileworld, and return its policy.

    `cost-aware` and `paper` give a table, and `monitor` a finite-state controller. The other
    keywords are Tileworld's settings. With `output`, the policy is also written to that file.
    `progress` is called with the share that is done and a few words.
    """
    chosen, model = TileworldSettings.read(settings), meta_models.model_name(model)
    discount = meta_models.model_discount(model, discount)
    tolerance = TOLERANCES[model] if tolerance is None else checked_tolerance(tolerance)
    solver = plain_name(solver)
    meta_models.require_room(model, chosen, vectors=2 if solver == "value-iteration" else 1)
    if output is not None:
        require_writable(output)
    if chosen.noise and model != "monitor":
        message = f"the {model} model takes every look as true; the monitor model allows for noise"
        warnings.warn(message, Note, stacklevel=2)

    from bdi_pomdp.compiler.from_model import compile_controller, compile_table

    built = meta_models.meta_model(model, chosen, discount, threads)
    read = meta_models.settings_read(model, chosen)
    made_by = {"world": "tileworld", "model": model, "settings": read, "discount": discount}
    meter = ErrorMeter(or_silence(progress), tolerance)
    options: dict[str, Any] = {"made_by": made_by, "time_limit": time_limit, "progress": meter}
    policy: Any
    if model == "monitor":
        policy = compile_controller(built, solver, tolerance, threads=threads, **options)
    else:
        solver = "gauss-seidel" if solver == "auto" else solver
        policy, _ = compile_table(built, solver, tolerance, **options)
    if output is not None:
        policy.save(output)
    return policy


def check_compilable(settings: TileworldSettings, model: str) -> None:
    """Raise now what `cached_policy` would, without compiling."""
    if not _cache_path(settings, model).exists():
        meta_models.require_room(model, settings)


def cached_policy(settings: TileworldSettings, model: str) -> Any:
    """The policy that `compile` gives by default, made only if no process has made it before."""
    path = _cache_path(settings, model)
    with suppress(InputError):
        return read_policy(path)
    read = meta_models.settings_read(model, settings)
    lock = filelock.FileLock(path.with_suffix(".lock"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        _note_no_cache(f"cannot write in {path.parent}: {error.strerror}")
        return compile(model=model, **read)
    try:
        # Another process may have made it while this one waited.
        with suppress(InputError):
            return read_policy(path)
        policy = compile(model=model, **read)
        try:
            if policy.made_by["converged"]:
                policy.save(path)
        except InputError as error:
            _note_no_cache(str(error))
        return policy
    finally:
        lock.release()


def _note_no_cache(cause: str) -> None:
    message = f"{cause}; set BDI_POMDP_CACHE to a writable folder to keep compiled policies"
    warnings.warn(message, Note, stacklevel=1)


def _cache_path(settings: TileworldSettings, model: str) -> Path:
    folder = os.environ.get("BDI_POMDP_CACHE") or platformdirs.user_cache_dir("bdi-pomdp")
    key = json.dumps([meta_models.settings_read(model, settings), _code_digest()], sort_keys=True)
    return Path(folder) / f"{model}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"


@functools.cache
def _code_digest() -> str:
    """Names the code that shapes a policy, so that a changed model never meets a stale one."""
    here = Path(__file__)
    parts = ("worlds/tileworld/*.py", "solvers/**/*.py", "compiler/from_model.py")
    files = [here, *(file for part in parts for file in sorted(here.parents[1].glob(part)))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
