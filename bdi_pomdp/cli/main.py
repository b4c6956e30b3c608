"""The `bdi-pomdp` entry point. It imports only the command that runs, so that help is instant."""

import errno
import io
import json
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib import import_module

import typer

from bdi_pomdp.cli.settings import add_setting_flags
from bdi_pomdp.common.errors import Advice, ConvergenceWarning, Give, InputError, Note
from bdi_pomdp.common.version import VERSION

# Each is the function `command` in the module of the same name.
COMMANDS = {
    "compile": "Solve a world's model and write its act/deliberate policy.",
    "learn": "Learn a policy for any world, from its simulator or from logs.",
    "explain": "Say what a policy does and what made it, and draw it.",
    "export": "Write a policy as JSON or as a Python module.",
    "drift": "Say whether the world has changed since a policy was learned.",
    "evaluate": "Compare agents in paired trials.",
    "watch": "Write a replay of agents side by side.",
    "solve": "Solve an MDP or POMDP file.",
    "compare": "Compare solvers.",
    "reproduce": "Rerun the paper's experiments and test its claims.",
    "warmup": "Compile every kernel now, so that no later run waits.",
}
BAD_INPUT = 2
INTERRUPTED = 130
# A full disk, or a pipe whose reader has left.
_OUTPUT_LOST = errno.ENOSPC, errno.EINVAL if sys.platform == "win32" else errno.EPIPE


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar swaps sys.stderr while it shows, so look it up each time.
        print(f"note: {record.getMessage()}", file=sys.stderr)


def main() -> None:
    # A terminal that lacks ± or a letter of a user's name should still get the results.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    logger = logging.getLogger("bdi_pomdp")
    logger.setLevel(logging.INFO if sys.stderr.isatty() else logging.WARNING)
    logger.addHandler(_NoteHandler())
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except OSError as error:
        # Python would try the lost output again on its way out, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = _fail(f"cannot write to standard output: {error.strerror}", ())
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    with warnings.catch_warnings():
        for category in (Note, ConvergenceWarning):
            warnings.simplefilter("default", category)
        warnings.showwarning = partial(_show_warning, set())
        try:
            status = _application(arguments)(
                list(arguments) or ["--help"], prog_name="bdi-pomdp", standalone_mode=False
            )
        except InputError as error:
            return _fail(error.worded(Give.on_command_line), arguments)
        except MemoryError:
            return _fail("out of memory; try a smaller problem", arguments)
        except OSError as error:
            # Whatever writes a file names it, so this was a print.
            if error.errno in _OUTPUT_LOST and not error.filename:
                raise
            place = f"{error.filename}: " if error.filename else ""
            return _fail(f"{place}{error.strerror or error}", arguments)
        except (KeyboardInterrupt, typer.Abort):
            return INTERRUPTED
        except Exception as error:
            # typer does not export the base class of its usage errors.
            if not hasattr(error, "format_message"):
                raise
            return _fail(error.format_message(), arguments)
    return status or 0


def _application(arguments: Sequence[str]) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )

    @application.callback(invoke_without_command=True)
    def overview(
        version: bool = typer.Option(False, "--version", help="Print the version."),
    ) -> None:
        """When should an agent stop and re-plan? Model it, solve it, and test the answer."""
        if version:
            print(f"bdi-pomdp {VERSION}")
            raise typer.Exit

    for name, summary in COMMANDS.items():
        if name in arguments[:1]:
            command = import_module(f"{__package__}.{name}").command
            application.command(name, short_help=summary)(add_setting_flags(command, arguments))
        else:
            application.command(name, short_help=summary)(lambda: None)
    return application


def _fail(message: str, arguments: Sequence[str]) -> int:
    sys.stdout.flush()
    print(f"error: {message}", file=sys.stderr)
    if "--json" in arguments:
        print(json.dumps({"error": message}))
    return BAD_INPUT


def _show_warning(
    shown: set[str], message: Warning | str, category: type[Warning], *_: object, **__: object
) -> None:
    text = message.worded(Give.on_command_line) if isinstance(message, Advice) else message
    line = f"{'note' if issubclass(category, Note) else 'warning'}: {text}"
    if line not in shown:
        shown.add(line)
        print(line, file=sys.stderr)
