"""Transcripts on standard output: whole ones, and those of audio that is still arriving."""

import contextlib
import json
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.cli.terminal import harmless
from afterword.errors import InputError, needs_extra
from afterword.records import Transcript, Update, Utterances

if TYPE_CHECKING:
    from afterword.audio.arriving import Arriving
    from afterword.recognizer import Recognizer

STANDARD_INPUT = Path("-")


def print_transcripts(
    transcripts: Iterable[Transcript], with_ids: bool, as_json: bool, turns: bool = False
) -> None:
    """A terminal gets text, and a pipe JSON Lines."""
    from afterword.formats.transcripts import manifest_lines, text_lines

    if sys.stdout.isatty() and not as_json:
        sys.stdout.writelines(map(harmless, text_lines(transcripts, with_ids, turns)))
        return
    for line in manifest_lines(transcripts, None):
        print(line, end="", flush=True)


def streamed(
    recognizer: "Recognizer",
    utterances: Utterances,
    nbest: int,
    as_json: bool,
    arriving: "Arriving | None",
) -> Iterator[Transcript]:
    """Print each update as it comes, and yield each recording's whole transcript."""
    from afterword.audio.conditions import samples_of

    show = _show_text if sys.stdout.isatty() and not as_json else _show_json
    recognizer.check_languages(utterances)
    for utterance in utterances:
        live, error = recognizer.stream(utterance, nbest), None
        blocks = arriving.blocks(live.rate) if arriving else samples_of(utterance, live.rate)
        try:
            with interrupt_ends(arriving) if arriving else contextlib.nullcontext():
                for block in blocks:
                    for update in live.feed(block):
                        show(utterance.id, update)
        except InputError as problem:
            if arriving:
                raise
            error = str(problem)
        for update in live.finish():
            show(utterance.id, update)
        yield Transcript(utterance, None, error) if error else live.transcript()


def from_pipe(rate: int) -> "Arriving":
    with needs_extra("models"):
        from afterword.audio.arriving import Arriving

    return Arriving(sys.stdin.fileno(), rate)


@contextlib.contextmanager
def interrupt_ends(arriving: "Arriving") -> Iterator[None]:
    """Ctrl-C is how a microphone's stream ends, and what was said must not be lost. A second one aborts."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, usual)
        arriving.stop()

    usual = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)


def _show_text(_: str, update: Update) -> None:
    from rich.cells import chop_cells

    text = harmless(update.text)
    if not update.final:  # only the cursor's own line can be rewritten
        text = "".join(chop_cells(text[::-1], shutil.get_terminal_size().columns - 1)[:1])[::-1]
    print(f"\r\x1b[K{text}", end="\n" if update.final and text else "", flush=True)


def _show_json(name: str, update: Update) -> None:
    from afterword.formats.transcripts import word_rows

    row = {"id": name, "final": update.final, "start": update.start, "end": update.end, "text": update.text}
    if best := update.hypothesis:
        row |= {"words": word_rows(best), "calibrated": best.calibrated}
    print(json.dumps(row, ensure_ascii=False), flush=True)
