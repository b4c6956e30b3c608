"""Write the logs that `learn` reads, from a running agent."""

import csv
import io
import json
import math
import numbers
import random
import re
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import NoneType
from typing import Any, Self

from bdi_pomdp.agents.choices import as_choice
from bdi_pomdp.common.csv_cells import csv_line, guarded, unguarded
from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.common.files import PathLike, require_writable
from bdi_pomdp.policies.base import LOG_ROLES, META_ACTIONS

_LONGEST_ROW = 2**22
# The end of a whole line: of the header, of a CSV row, or of a JSON record.
_ROW_END = re.compile(
    rb"(?:,reward,duration|,(?:act|deliberate),[^,\n]+,[\d.]+(?:e[+-]\d+)?|\d\})(?:\r?\n|\Z)"
)
# The start of one row. Only a quoted cell may hold a line end.
_CUT_ROW = re.compile(rb'\{.*|\d(?:[^"\n]|"[^"]*")*+(?:"[^"]*)?')


class Recorder:
    """Logs each decision, and now and then takes the other choice, so that both are seen.

    Each row is on disk as soon as the next decision is made.

    Args:
        path: the log, which `bp.learn(logs=path)` reads. A file named .jsonl gets JSON Lines, and
            any other CSV. An existing log is added to.
        exploration: the chance of taking the other choice.
        seed: makes the exploration repeatable.

    Example:
        >>> import bdi_pomdp as bp
        >>> with bp.Recorder("recorded.csv", exploration=0) as recorder:
        ...     deliberate = recorder.choose({"blocked": True}, deliberate=True)
        ...     recorder.add(reward=1, duration=2.5)
        ...     recorder.end_episode()
        >>> print(open("recorded.csv").read(), end="")
        episode,blocked,choice,reward,duration
        0,True,deliberate,1.0,2.5
    """

    def __init__(
        self, path: PathLike, *, exploration: float = 0.05, seed: int | None = None
    ) -> None:
        if not (isinstance(exploration, int | float) and 0 <= exploration <= 1):
            raise InputError(f"exploration should be a chance from 0 to 1, not {exploration!r}")
        require_writable(path)
        self._path, self._exploration = Path(path), exploration
        # The agent may use the same seed, and exploration must not move in step with its luck.
        self._dice = random.Random(None if seed is None else f"recorder {seed}")
        self._json = self._path.suffix.casefold() in (".jsonl", ".ndjson", ".json")
        self._names: list[str] | None = None
        self._next_episode = 0
        self._types: dict[str, set[type]] = defaultdict(set)
        # Each open episode's last decision, which is still being credited.
        self._rows: dict[Hashable, dict[str, Any]] = {}
        try:
            if self._path.exists() and self._path.stat().st_size:
                self._resume()
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("a", buffering=1, encoding="utf-8", newline="")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror or error}") from error

    def choose(
        self,
        features: Mapping[str, object],
        deliberate: bool,
        *,
        explore: bool = True,
        episode: Hashable = None,
    ) -> bool:
        """Log a decision.

        Args:
            features: what the agent knows, by name: booleans, strings, numbers or None.
            deliberate: what your own rule says.
            explore: False where the other choice would be unsafe.
            episode: any name for this run, where several are interleaved. The log numbers them.

        Returns:
            Whether to deliberate: as your rule says, but for exploration. The agent must obey.

        Example:
            >>> import bdi_pomdp as bp
            >>> with bp.Recorder("choose.csv", exploration=1) as recorder:
            ...     recorder.choose({"blocked": True}, deliberate=True)
            False
        """
        if self._file.closed:
            raise InputError("the recorder is closed")
        wanted = as_choice(deliberate)
        values = {name: _plain(name, value) for name, value in features.items()}
        if not self._json:
            _require_csv_text(self._path, (*values, *values.values()))
        if self._names is None:
            self._names = list(values)
            if not self._json:
                names = (name if name.isidentifier() else guarded(name) for name in self._names)
                self._file.write(csv_line([LOG_ROLES[0], *names, *LOG_ROLES[1:]]))
        elif values.keys() != set(self._names):
            raise InputError(
                f"{self._path} has the features {', '.join(self._names)}, "
                f"not {', '.join(values)}; keep to them, or start another file"
            )
        self._note_gaps(values)
        if last := self._rows.get(episode):
            self._write(last)
        number = last["episode"] if last else self._next_episode
        self._next_episode += last is None
        deliberate = wanted != (explore and self._dice.random() < self._exploration)
        row = {"episode": number, **{name: values[name] for name in self._names}}
        row |= {"choice": META_ACTIONS[deliberate], "reward": 0.0, "duration": 0.0}
        self._rows[episode] = row
        return deliberate

    def add(self, *, reward: float = 0, duration: float = 0, episode: Hashable = None) -> None:
        """Credit the last decision with what has followed it, as often as you like.

        Args:
            reward: what was won. A cost is negative.
            duration: the time that passed, planning included, in any one unit.
            episode: as in `choose`.

        Example:
            >>> import bdi_pomdp as bp
            >>> recorder = bp.Recorder("add.csv", exploration=0)
            >>> _ = recorder.choose({"blocked": False}, deliberate=False)
            >>> recorder.add(duration=1)
            >>> recorder.add(reward=5, duration=2)
            >>> recorder.close()
            >>> open("add.csv").readlines()[-1]
            '0,False,act,5.0,3.0\\n'
        """
        if episode not in self._rows:
            raise InputError("there is no decision to credit; call choose first")
        require_credit(reward, duration)
        self._rows[episode]["reward"] += float(reward)
        self._rows[episode]["duration"] += float(duration)

    def end_episode(self, *, episode: Hashable = None) -> None:
        """Write the last decision. The next one begins a new episode.

        Args:
            episode: as in `choose`.

        Example:
            >>> import bdi_pomdp as bp
            >>> recorder = bp.Recorder("episodes.csv", exploration=0)
            >>> _ = recorder.choose({"blocked": False}, deliberate=False)
            >>> recorder.end_episode()
            >>> _ = recorder.choose({"blocked": True}, deliberate=True)
            >>> recorder.close()
            >>> open("episodes.csv").readlines()[-1]
            '1,True,deliberate,0.0,0.0\\n'
        """
        if last := self._rows.pop(episode, None):
            self._write(last)

    def close(self) -> None:
        """End every episode and close the file, as the end of a `with` block does.

        Example:
            >>> import bdi_pomdp as bp
            >>> recorder = bp.Recorder("close.csv", exploration=0)
            >>> _ = recorder.choose({"blocked": False}, deliberate=False)
            >>> recorder.close()
            >>> open("close.csv").readlines()[-1]
            '0,False,act,0.0,0.0\\n'
        """
        for episode in list(self._rows):
            self.end_episode(episode=episode)
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _note_gaps(self, values: Mapping[str, object]) -> None:
        """Say now what `learn` would say only once the whole log is collected."""
        for name, value in values.items():
            if type(value) not in (met := self._types[name]):
                met.add(type(value))
                if float in met and type(value) in (float, NoneType) and NoneType in met:
                    cause = f"the feature {name!r} has been both a float and None"
                    remedy = "a bin holds only numbers, so log math.inf in place of None"
                    warnings.warn(Note(cause, remedies=[remedy]), stacklevel=3)

    def _write(self, row: Mapping[str, object]) -> None:
        if self._json:
            self._file.write(json.dumps(row) + "\n")
        else:
            cells = row.values()
            self._file.write(csv_line(guarded(c) if isinstance(c, str) else c for c in cells))

    def _resume(self) -> None:
        """Take the features from the first row and the episode from the last, and mend a cut."""
        with self._path.open(encoding="utf-8-sig", errors="replace", newline="") as text:
            head = text.read(_LONGEST_ROW)
        try:
            rows = csv.reader(io.StringIO(head, newline=""))
            names = list(json.loads(head.partition("\n")[0])) if self._json else next(rows)
        except (ValueError, TypeError, csv.Error, StopIteration):
            names = []
        if (*names[:1], *names[-3:]) != LOG_ROLES:
            raise InputError(
                f"{self._path} exists, and is not a log from a recorder; name another file"
            )
        self._names = names[1:-3] if self._json else list(map(unguarded, names[1:-3]))
        with self._path.open("r+b") as file:
            start = file.seek(max(self._path.stat().st_size - _LONGEST_ROW, 0))
            tail = b"\n" * (not start) + file.read()
            ends = [found.end() for found in _ROW_END.finditer(tail)]
            # Whatever ends with a line end was not cut, and is left for the reader to judge.
            end = len(tail) if tail.endswith(b"\n") else max(ends, default=0)
            cut = tail[end:]
            if cut and not _CUT_ROW.fullmatch(cut):
                raise InputError(f"{self._path} does not end as a log does; name another file")
            if cut:
                file.truncate(file.tell() - len(cut))
                shown = cut[:60].decode(errors="replace")
                message = f"{self._path} ended in the middle of a row, which is removed: {shown!r}"
                warnings.warn(message, Note, stacklevel=3)
            elif not tail.endswith(b"\n"):
                file.write(b"\n")
        episodes = re.findall(rb'\n(?:\{"episode": )?(\d{1,18}),', tail[:end])
        self._next_episode = max(map(int, episodes), default=-1) + 1


def require_credit(reward: float, duration: float) -> None:
    with suppress(TypeError):
        if math.isfinite(reward) and 0 <= duration < math.inf:
            return
    raise InputError(
        f"a reward should be finite and a duration 0 or more, not {reward!r} and {duration!r}"
    )


def _require_csv_text(path: Path, cells: Iterable[object]) -> None:
    for cell in cells:
        if isinstance(cell, str) and re.search("[\0\ud800-\udfff]", cell):
            cause = f"{cell!r:.60} has a character that a CSV file cannot hold"
            raise InputError(f"{cause}; record to {path.with_suffix('.jsonl')}")


def _plain(name: str, value: object) -> object:
    if not isinstance(name, str) or not name or name in LOG_ROLES:
        raise InputError(f"a feature's name should be a string, none of {LOG_ROLES}, not {name!r}")
    if isinstance(value, numbers.Number) or getattr(value, "ndim", None) == 0:
        value = getattr(value, "item", lambda: value)()
    # An enum's member is logged as the string or number that it equals, and not by its name.
    if isinstance(value, Enum) and isinstance(value, str | int | float):
        value = value.value
    if value is None or (isinstance(value, str | int | float) and value == value):
        return value
    raise InputError(
        f"the feature {name!r} is {value!r}; it should be a boolean, a string or a number"
    )
