"""Results go to standard output; notes and progress go to standard error."""

import json
import re
import sys
import time
from typing import TYPE_CHECKING, Any, Self

from afterword.errors import counted
from afterword.progress import Progress

if TYPE_CHECKING:
    from rich import progress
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


def say(text: str, style: str | None = None, *, stderr: bool = False) -> None:
    console(stderr=stderr).print(harmless(text), style=style, soft_wrap=True)


def note(text: str, style: str | None = None) -> None:
    say(text, style, stderr=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


class ProgressBar(Progress):
    """A line per task. A long one also gets a bar on a terminal, or a line every half minute in a log."""

    def __init__(self) -> None:
        self._bar: progress.Progress | None = None
        self._logged = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar and not self._bar.disable:
            self._bar.stop()
        self._bar = None

    def begin(self, task: str, seconds_of_audio: float | None = None) -> None:
        minutes, seconds = divmod(round(seconds_of_audio or 0), 60)
        self._begin(task, seconds_of_audio, f"{minutes // 60}:{minutes % 60:02}:{seconds:02} of audio")

    def begin_counting(self, task: str, texts: int, noun: str = "text") -> None:
        self._begin(task, texts, counted(texts, noun))

    def _begin(self, task: str, total: float | None, size: str) -> None:
        from rich import progress

        self.__exit__()
        if not total:
            note(task)
            return
        note(f"{task} ({size})")
        terminal = console(stderr=True)
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=terminal,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            refresh_per_second=2,
            disable=not terminal.is_terminal,
        )
        self._bar.add_task(task, total=total)
        self._bar.start()
        self._logged = time.monotonic()

    def advance(self, amount: float) -> None:
        if self._bar:
            task = self._bar.tasks[0]
            self._bar.advance(task.id, amount)
            if self._bar.disable and time.monotonic() - self._logged > _LOG_SECONDS:
                note(f"  {task.percentage:.0f}%")
                self._logged = time.monotonic()
