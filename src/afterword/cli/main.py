"""The `afterword` command: its arguments, notes, errors and exit status."""

import gc
import io
import logging
import re
import sys
import warnings
from typing import Any

from afterword.cli.commands import app_with
from afterword.cli.terminal import note
from afterword.errors import AfterwordError, AfterwordWarning

_FILE, _NUMBER = r"(?s)[^-].*", r"[\d.,+ ]+([eE]-?[\d.,+ ]+)*"
_LIST_OPTIONS = dict.fromkeys(
    (
        "--text",
        "--source-text",
        "--training-text",
        "--impostors",
        "--negatives",
        "--examples",
        "--train",
        "--unlabelled",
    ),
    _FILE,
)
_LIST_OPTIONS |= {"--prune": _NUMBER, "--weights": _NUMBER, "--snr": rf"-?{_NUMBER}", "--reverb": _NUMBER}
_LIST_OPTIONS |= {
    "--candidates": r"[a-z]{2}(-[A-Z]{2})?,?",
    "--speed": _NUMBER,
    "--voice": r"[a-z]{2,3}_[A-Z]{2}-\S+|[^-].*\.onnx(:\S+)?",
}


def main(arguments: list[str] | None = None) -> None:
    logger, handler = logging.getLogger("afterword"), _NoteHandler()
    logger.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # JSON Lines is UTF-8, whatever the locale or the file names
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", AfterwordWarning)
            warnings.showwarning = _show_warning
            words = _spread_lists(sys.argv[1:] if arguments is None else arguments)
            app_with(words[:2])(words, prog_name="afterword")
    except AfterwordError as error:
        note(f"Error: {error}", "red")
        sys.exit(2)
    except MemoryError:
        note("Error: out of memory. Use less text, a lower order or a smaller model", "red")
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
        if arguments is None:  # the process ends, and a last search for cycles would only delay that
            gc.freeze()


def _spread_lists(arguments: list[str]) -> list[str]:
    """Let `--text a b` mean `--text a --text b`, as a shell's wildcard needs."""
    spread: list[str] = []
    for argument in arguments:
        if len(spread) > 1 and (pattern := _LIST_OPTIONS.get(spread[-2])) and re.fullmatch(pattern, argument):
            spread.append(spread[-2])
        spread.append(argument)
    return spread


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    note(f"Warning: {message}", "yellow")


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())
