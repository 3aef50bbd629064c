"""Results go to standard output; notes and progress go to standard error."""

import json
import re
import sys
import time
from typing import TYPE_CHECKING, Any, Self

from afterword.progress import Progress

if TYPE_CHECKING:
    from rich.console import Console

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LOG_SECONDS = 30


def console(*, stderr: bool = False) -> "Console":
    """Return a console that takes users' text as text, never as markup."""
    from rich.console import Console

    wide = None if (sys.stderr if stderr else sys.stdout).isatty() else 200
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=wide)


def harmless(text: str) -> str:
    """Disarm escape sequences in text from files."""
    return _CONTROL.sub("\ufffd", text)


def note(text: str, style: str | None = None) -> None:
    console(stderr=True).print(harmless(text), style=style, soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


class ProgressBar(Progress):
    """A bar on a terminal; in a log, a line per task and then one every half minute."""

    def __init__(self) -> None:
        from rich import progress

        terminal = console(stderr=True)
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            "{task.description}",
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=terminal,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            refresh_per_second=4,
            disable=not terminal.is_terminal,
        )
        self._logged = 0.0

    def __enter__(self) -> Self:
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def begin(self, task: str, seconds_of_audio: float | None = None) -> None:
        for finished in self._bar.task_ids:
            self._bar.remove_task(finished)
        if seconds_of_audio:
            minutes, seconds = divmod(round(seconds_of_audio), 60)
            task += f" ({minutes // 60}:{minutes % 60:02}:{seconds:02} of audio)"
        self._bar.add_task(task, total=seconds_of_audio or None)
        if self._bar.disable:
            self._log(task)

    def advance(self, seconds_of_audio: float) -> None:
        task = self._bar.tasks[0]
        self._bar.advance(task.id, seconds_of_audio)
        if self._bar.disable and time.monotonic() - self._logged > _LOG_SECONDS:
            self._log(f"  {task.percentage:.0f}%")

    def _log(self, line: str) -> None:
        note(line)
        self._logged = time.monotonic()
