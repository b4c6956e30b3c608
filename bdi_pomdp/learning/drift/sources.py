"""Gather what `drift` compares: a table's reference, and a tally of counts and logs."""

import os
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.files import PathLike, first_bytes, require_path
from bdi_pomdp.formats.logs.reader import read_logs
from bdi_pomdp.learning.drift.tallies import reference_for, tally_of
from bdi_pomdp.learning.estimation.decisions import ENDED, Decisions
from bdi_pomdp.learning.logs.learner import logged_decisions
from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.counter import COUNTS_FILE, Counter, read_counts
from bdi_pomdp.policies.file import is_policy_file
from bdi_pomdp.policies.reference import Reference, Tally, added
from bdi_pomdp.policies.table import Table

Log: TypeAlias = PathLike | pd.DataFrame
Source: TypeAlias = Log | Counter


class LogOptions(NamedTuple):
    columns: Mapping[str, str] | None
    decimal: str | None
    encoding: str | None


def learned_table(policy: Policy) -> Table:
    if isinstance(policy, Table) and policy.reconsiders and policy.visits is not None:
        return policy
    raise InputError("drift needs a table that `learn` made; this policy was solved for a model")


def reference_of(table: Table, log: Log | None, options: LogOptions) -> Reference:
    """The table's own reference, or one from a log that is given in its place."""
    if log is not None:
        return reference_for(table, _read(log, table, options))
    if table.reference is None:
        raise InputError(
            "this policy does not record what it was learned on",
            remedies=[Give("reference", "LOG", "with the log of that time"), "learn it again"],
        )
    return table.reference


def total(
    sources: Sequence[Source], table: Table, reference: Reference, options: LogOptions
) -> Tally:
    if not sources:
        raise InputError("there is nothing to compare; give counts or a log")
    files = [os.path.realpath(require_path(x)) for x in sources if isinstance(x, str | os.PathLike)]
    if twice := [name for name in files if files.count(name) > 1]:
        raise InputError(f"{twice[0]} is given twice, and would count double; give it once")
    return reduce(added, (_tally(each, table, reference, options) for each in sources))


def _tally(source: Source, table: Table, reference: Reference, options: LogOptions) -> Tally:
    if not (isinstance(source, Counter) or COUNTS_FILE.fits("", _head(source))):
        return tally_of(_read(source, table, options), table, reference)
    if reference is not table.reference:
        raise InputError("counts go by the policy's own reference; give a log, or no reference")
    if not isinstance(source, Counter):
        return read_counts(source, reference)
    if source.table.reference is None or source.table.reference.digest != reference.digest:
        raise InputError("the counter belongs to another policy")
    return source.tally.copy()


def _head(source: object) -> bytes:
    if isinstance(source, str | os.PathLike) and Path(require_path(source)).is_file():
        return first_bytes(Path(source))
    return b""


def _read(log: Log, table: Table, options: LogOptions) -> Decisions:
    if is_policy_file(_head(log)):
        raise InputError(f"{log} is a policy; give counts or a log")
    untested = [name for name in table.features if name not in table.space.names]
    logs = read_logs(log, table.space.names, *options, optional=untested)
    return logged_decisions(logs, ENDED)
