"""`wake` and `wake-train`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from afterword.cli import options
from afterword.cli.presenting import show
from afterword.cli.rows import Rows
from afterword.cli.terminal import ProgressBar, note
from afterword.cli.transcripts import STANDARD_INPUT, from_pipe, interrupt_ends
from afterword.errors import InputError
from afterword.models import DEFAULT_CTC_MODEL

_SoundsLike = Annotated[
    list[str] | None, Option(help="Another spelling of the phrase. May be repeated.", metavar="TEXT")
]


def wake(
    phrase: Annotated[str, Argument(help="A phrase, or a .wake file from wake-train.", metavar="PHRASE")],
    audio: options.Audio,
    sounds_like: _SoundsLike = None,
    threshold: Annotated[
        float | None, Option(help="The least score to report, up to 1.", metavar="X")
    ] = None,
    model: Annotated[
        str | None, Option(help=f"A CTC model. Default: {DEFAULT_CTC_MODEL}.", metavar="NAME")
    ] = None,
    measure: Annotated[
        bool, Option("--measure", help="Report misses against false alarms, by the text column.")
    ] = False,
    negatives: Annotated[
        list[Path] | None,
        Option(help="Measure, with this as audio that lacks the phrase.", metavar="AUDIO..."),
    ] = None,
    rate: options.Rate = 16_000,
    device: options.Device = "auto",
    output: options.RowFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Prints a JSON line for each detection.

    AUDIO may be -, for raw audio on standard input.
    """
    measure, arriving = measure or bool(negatives), None
    if STANDARD_INPUT in audio:
        if measure or len(audio) > 1 or sys.stdin.isatty():
            raise InputError("- stands for raw audio from a pipe. Give it alone, and measure on files")
        arriving = from_pipe(rate)
    if measure and output:
        raise InputError("-o is for detections. To keep the measures, use --json")
    if arriving and output:
        raise InputError("-o writes its file at the end, which a stream may never reach. Redirect the output")
    if not arriving and len(audio) > 1 and audio[0].name.isalpha() and not os.path.exists(audio[0]):
        raise InputError("does not exist. Put a phrase of several words in quotes", audio[0])
    from afterword.formats.sources import Sources
    from afterword.voice.wake.spotting import WakeWord

    sources, others = Sources(() if arriving else audio), Sources(negatives or ())
    rows = Rows(output, [*sources.files(), *[Path(phrase)] * os.path.isfile(phrase)])
    word = WakeWord(phrase, sounds_like=sounds_like or (), threshold=threshold, model=model, device=device)
    if arriving:
        note(f"Listening for {word.detector.phrase!r}")
        stream = word.stream()
        with interrupt_ends(arriving):
            for block in arriving.blocks(stream.rate):
                for detection in stream.feed(block):
                    rows.add(detection)
        for detection in stream.finish():
            rows.add(detection)
    elif measure:
        from afterword.report.voices import wake_in_full
        from afterword.voice.wake.measuring import measure_wake_word

        with ProgressBar() as progress:
            result = measure_wake_word(word, sources, others, on_error=rows.skip, progress=progress)
        show(result, as_json, wake_in_full)
    else:
        with ProgressBar() as progress:
            word.find(sources, on_result=rows.add, on_error=rows.skip, progress=progress)
    rows.finish()


def wake_train(
    phrase: Annotated[str, Argument(help="What to wake on.", metavar="PHRASE")],
    negatives: Annotated[
        list[Path],
        Option(help="Real speech without the phrase: best an hour, of many people.", metavar="AUDIO..."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The .wake file to write.", metavar="FILE")],
    examples: Annotated[
        list[Path] | None,
        Option(help="Recordings of the phrase alone. Default: synthetic ones.", metavar="AUDIO..."),
    ] = None,
    voice: options.Voices = None,
    sounds_like: _SoundsLike = None,
) -> None:
    from afterword.voice.wake.training import train_wake_word

    with ProgressBar() as progress:
        train_wake_word(
            phrase,
            output,
            negatives=negatives,
            examples=examples or (),
            voices=voice or (),
            sounds_like=sounds_like or (),
            progress=progress,
        )
    note(f"Wrote {output}. To measure it on other audio: afterword wake {output} SAYINGS --negatives SPEECH")
