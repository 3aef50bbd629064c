"""The list of commands. Only the one that is run is imported, so that starting is quick."""

import importlib
import inspect
from collections.abc import Container
from typing import Annotated, Any

import typer

from afterword import __version__

# Where each one is, and the first line of its help. Its docstring is the rest.
COMMANDS = {
    "adapt": ("recognize:adapt", "Adapt a recognizer with text and phrases, and judge the gain."),
    "transcribe": ("recognize:transcribe", "Transcribe audio."),
    "evaluate": ("evaluate:evaluate", "Test models on several sets, in noise and in rooms."),
    "finetune": ("finetune:finetune", "Train a model further, and judge the gain."),
    "score": ("scoring:score", "Measure word or diarization errors, with an interval."),
    "compare": ("scoring:compare", "Say whether one system is really better than another."),
    "normalize": ("scoring:normalize", "Show text as it is scored."),
    "rescore": ("passes:rescore", "Choose again from n-best lists or lattices."),
    "combine": ("passes:combine", "Join several systems' transcripts by voting on words (ROVER)."),
    "calibrate": ("passes:calibrate", "Make word confidences mean what they say."),
    "lm": ("lm:app", "Make and measure n-gram language models."),
    "speak": ("speech:speak", "Turn text into audio with Piper, which is under the GPL."),
    "listen": ("listen:app", "Judge audio: blind MOS and AB tests, and round-trip WER."),
    "diarize": ("speakers:diarize", "Find who speaks when."),
    "speaker": ("speakers:app", "Enroll speakers, and verify or identify them."),
    "wake": ("wake:wake", "Listen for a phrase."),
    "wake-train": ("wake:wake_train", "Train a small classifier for one phrase, for always-on use."),
    "language": ("speech:language", "Tell which language is spoken."),
}


def app_with(wanted: Container[str]) -> typer.Typer:
    """The commands that are not `wanted` are only listed."""
    app = typer.Typer(
        add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
    )
    app.callback()(_top)
    for name, (place, summary) in COMMANDS.items():
        command = _imported(*place.split(":")) if name in wanted else lambda: None
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary)
        else:
            app.command(name, help=f"{summary}\n\n{inspect.getdoc(command) or ''}")(command)
    return app


def _imported(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"afterword.cli.{module}"), name)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"afterword {__version__}")
        raise typer.Exit


def _top(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Adapt a speech recognizer with text and phrases, and prove the gain."""
