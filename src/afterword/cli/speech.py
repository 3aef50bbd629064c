"""`speak` and `language`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from afterword.cli import options
from afterword.cli.rows import Rows
from afterword.cli.terminal import ProgressBar, note, print_json
from afterword.errors import InputError, counted
from afterword.models import DEFAULT_LANGUAGE_DETECTOR, DEFAULT_VOICE


@options.with_groups
def speak(
    text: Annotated[str | None, Argument(help="What to say.", metavar="TEXT")] = None,
    *,
    source: Annotated[
        Path | None, Option("--from", help="A text a line, or a table with a text column.", metavar="FILE")
    ] = None,
    output: Annotated[
        Path,
        Option(
            "--output", "-o", help="A .wav, .flac, .opus or .mp3 file, or a folder.", metavar="FILE|FOLDER"
        ),
    ],
    voice: options.Voices = None,
    speed: Annotated[list[str] | None, Option(help="From 0.5 to 2. Default: 1.", metavar="X,...")] = None,
    conditions: options.ConditionOptions,
    rotate: Annotated[bool, Option("--rotate", help="Give each text to one voice, not to all.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """A folder gets a clip for each text and voice, and a manifest. Speeds, noises and rooms take turns."""
    from afterword.formats.files import check_output, read_text
    from afterword.formats.sources import is_media
    from afterword.formats.tables import TABLE_SUFFIXES
    from afterword.scoring.results import to_json
    from afterword.voice import corpus, synthesis

    if (text is None) == (source is None):
        raise InputError("give either a TEXT in quotes, or --from FILE")
    if text and Path(text).suffix.lower() in (".txt", *TABLE_SUFFIXES) and os.path.isfile(text):
        raise InputError("is a file. To say what is in it, use --from", text)
    voices, added = voice or [DEFAULT_VOICE], conditions.as_arguments()
    speeds = options.numbers_in(speed, float, "--speed takes numbers, such as 0.9,1,1.1", "x") or [1.0]
    if not is_media(output):
        with ProgressBar() as progress:
            texts = source or [text or ""]
            made = corpus.speak_corpus(
                texts, output, voices=voices, speeds=speeds, rotate=rotate, progress=progress, **added
            )
        size = f"{counted(made.clips, 'synthetic clip')}, {made.seconds / 60:.1f} minutes"
        reused = f" {made.reused:,} were there already." if made.reused else ""
        note(f"{made.manifest} has {size}.{reused}")
        summary = to_json(made)
    else:
        if (
            len(voices) > 1
            or len(speeds) > 1
            or any(added.values())
            or (source and source.suffix.lower() in TABLE_SUFFIXES)
        ):
            raise InputError(
                "holds one clean clip. For tables, noise or several voices and speeds, name a folder", output
            )
        check_output(output, [source] if source else [])
        speech = synthesis.speak(
            read_text(source) if source else text or "", output, voice=voices[0], speed=speeds[0]
        )
        note(f"{output} has {speech.duration:.1f} s of synthetic speech.")
        summary = {"audio": str(output), "spoken": speech.spoken, "duration": round(speech.duration, 3)}
    if as_json:
        print_json(summary)


def language(
    audio: options.Audio,
    candidates: Annotated[
        list[str] | None, Option(help="Choose among these only, such as en,de,fr.", metavar="CODE,...")
    ] = None,
    model: Annotated[str, Option(help="A multilingual Whisper.", metavar="NAME")] = DEFAULT_LANGUAGE_DETECTOR,
    device: options.Device = "auto",
    output: options.RowFile = None,
    as_json: options.AlwaysJson = False,
) -> None:
    """Prints a JSON line for each recording."""
    from afterword.formats.cells import split_list
    from afterword.formats.sources import Sources
    from afterword.report.voices import languages_found
    from afterword.voice.language import detect_language

    sources = Sources(audio)
    codes = [code for text in candidates or () for code in split_list(text) if code.strip()]
    rows = Rows(output, sources.files())
    with ProgressBar() as progress:
        found = detect_language(
            sources, candidates=codes, model=model, device=device, on_result=rows.add, progress=progress
        )
    for line in languages_found(found):
        note(line)
    rows.finish()
