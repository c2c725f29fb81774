"""The `tfrio` command. Each subcommand is a module with `configure(parser)` and `run(args)`."""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import tfrio
from tfrio._cli import convert, count, head, index, inspect, repair, verify
from tfrio._cli.arguments import UsageError
from tfrio._cli.text import warn

_COMMANDS = {
    "inspect": (inspect, "describe files and the features in them"),
    "head": (head, "print the first records"),
    "count": (count, "count records"),
    "verify": (verify, "check every checksum and list the damage"),
    "repair": (repair, "copy the sound records of a damaged file to a new one"),
    "index": (index, "write an index for each file"),
    "convert": (convert, "convert between tables and TFRecord files, or shuffle and split records"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 1 for damage or bad data, 2 for wrong usage."""
    # A stream that was closed when Python started is None.
    if sys.stderr is None:
        sys.stderr = io.StringIO()
    if sys.stdout is None:
        warn("standard output is closed")
        return 1
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = _parser().parse_args(argv)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: warn(str(message))
                status: int = args.run(args)
        finally:
            sys.stdout.flush()
    except UsageError as error:
        warn(str(error))
        return 2
    except BrokenPipeError:
        _drop_unwritten_output()
        return 128 + signal.SIGPIPE
    except Exception as error:  # The file system of a URL raises classes of its own.
        warn(_explain(error))
        _drop_unwritten_output()
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="tfrio", description="Look into, check, mend and convert TFRecord files.")
    parser.add_argument("--version", action="version", version=f"tfrio {tfrio.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, (module, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def _explain(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    name, message = type(error).__name__, str(error)
    if isinstance(error, (tfrio.Error, OSError, ValueError, ImportError, MemoryError)):
        return message or name
    return f"{name}: {message}" if message else name


def _drop_unwritten_output() -> None:
    """Keep Python from reporting once more, as it exits, that the output cannot be written."""
    try:
        sys.stdout.flush()
    except OSError:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
