"""The policies that agents such as `compiled` follow, kept on disk between runs."""

import functools
import hashlib
import json
import os
import warnings
from contextlib import ExitStack, suppress
from pathlib import Path

import filelock
import platformdirs

from bdi_pomdp.agents.capabilities import settings_of
from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.compiler.solving import CompileOptions, compile_policy
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.loading import read_policy
from bdi_pomdp.worlds.meta_model import MetaModel
from bdi_pomdp.worlds.registry import world_name


def check_compilable(model: MetaModel, world: object) -> None:
    """Raise now what `cached_policy` would, without compiling."""
    if not (model.cached and _cache_path(model, world).exists()):
        model.check(world)


def cached_policy(model: MetaModel, world: object) -> Policy:
    """The policy that `compile` gives by default, made only if no process has made it before."""
    if not model.cached:
        return _compile(model, world)
    path = _cache_path(model, world)
    with suppress(InputError):
        return read_policy(path)
    with ExitStack() as held:
        # Without a lock, the worst is that two processes compile.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(filelock.FileLock(path.with_suffix(".lock")))
        # Another process may have made it while this one waited.
        with suppress(InputError):
            return read_policy(path)
        policy = _compile(model, world)
        try:
            if policy.made_by["converged"]:
                policy.save(path)
        except InputError as error:
            remedy = "set BDI_POMDP_CACHE to a writable folder to keep compiled policies"
            warnings.warn(Note(error.cause, remedies=[remedy]), stacklevel=1)
        return policy


def _compile(model: MetaModel, world: object) -> Policy:
    read = model.settings_read(settings_of(world))
    origin = {"world": world_name(type(world)), "model": model.name, "settings": read}
    return compile_policy(model, world, origin, CompileOptions())


def _cache_path(model: MetaModel, world: object) -> Path:
    folder = os.environ.get("BDI_POMDP_CACHE") or platformdirs.user_cache_dir("bdi-pomdp")
    key = json.dumps([model.settings_read(settings_of(world)), _code_digest()], sort_keys=True)
    return Path(folder) / f"{model.name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"


@functools.cache
def _code_digest() -> str:
    """Of the whole package, since any list of the files that shape a policy would go stale."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
