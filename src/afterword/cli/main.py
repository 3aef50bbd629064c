"""The `afterword` command. Commands import what they need when they run, so that --help is quick."""

import io
import logging
import re
import sys
import warnings
from typing import Annotated, Any

import typer

from afterword import __version__
from afterword.cli import evaluate, finetune, listen, lm, passes, recognize, scoring, speakers, speech, wake
from afterword.cli.terminal import note
from afterword.errors import AfterwordError, AfterwordWarning

app = typer.Typer(
    add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(recognize.adapt)
app.command()(recognize.transcribe)
app.command()(evaluate.evaluate)
app.command()(finetune.finetune)
app.command()(scoring.score)
app.command()(scoring.compare)
app.command()(scoring.normalize)
app.command()(passes.rescore)
app.command()(passes.combine)
app.command()(passes.calibrate)
app.add_typer(lm.app, name="lm")
app.command()(speech.speak)
app.add_typer(listen.app, name="listen")
app.command()(speakers.diarize)
app.add_typer(speakers.app, name="speaker")
app.command()(wake.wake)
app.command()(wake.wake_train)
app.command()(speech.language)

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


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"afterword {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Adapt a speech recognizer with text and phrases, and prove the gain."""


def main(arguments: list[str] | None = None) -> None:
    logger, handler = logging.getLogger("afterword"), _NoteHandler()
    logger.addHandler(handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # JSON Lines is UTF-8, whatever the locale or the file names
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", AfterwordWarning)
            warnings.showwarning = _show_warning
            app(_spread_lists(sys.argv[1:] if arguments is None else arguments), prog_name="afterword")
    except AfterwordError as error:
        note(f"Error: {error}", "red")
        sys.exit(2)
    except MemoryError:
        note("Error: out of memory. Use less text, a lower order or a smaller model", "red")
        sys.exit(1)
    finally:
        logger.removeHandler(handler)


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
