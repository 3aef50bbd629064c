"""`speaker` and `diarize`."""

import dataclasses
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from afterword.cli import options
from afterword.cli.presenting import show
from afterword.cli.rows import Rows
from afterword.cli.terminal import ProgressBar, harmless, note
from afterword.errors import InputError, counted, some
from afterword.models import RESEMBLYZER

if TYPE_CHECKING:
    from afterword.voice.diarization import Diarization

app = Typer(no_args_is_help=True, rich_markup_mode=None)

_PRINTS = "The voice prints, from speaker enroll."
_Prints = Annotated[Path, Option(help=_PRINTS, metavar="FILE")]
_Threshold = Annotated[
    float | None, Option(help="A cosine between two clips, in place of --false-accept.", metavar="X")
]


@dataclasses.dataclass(frozen=True)
class EncoderOptions:
    model: Annotated[
        str | None,
        Option(
            help=f"An x-vector model's hub name or folder. Default: the prints', or {RESEMBLYZER}.",
            metavar="NAME",
        ),
    ] = None
    device: options.Device = "auto"


@app.command()
@options.with_groups
def enroll(
    audio: options.OptionalAudio = None,
    *,
    output: Annotated[
        Path, Option("--output", "-o", "--prints", help="The voice prints to make or add to.", metavar="FILE")
    ],
    name: Annotated[
        str | None, Option("--name", help="Who speaks. Default: the speaker column.", metavar="NAME")
    ] = None,
    impostors: Annotated[
        list[Path] | None,
        Option(help="Other people, recorded alike, to set thresholds by.", metavar="AUDIO..."),
    ] = None,
    encoder: EncoderOptions,
) -> None:
    """Make voice prints from a few clips of each speaker."""
    from afterword.voice import speakers

    with ProgressBar() as progress:
        prints = speakers.enroll(
            audio or (), output, name=name, impostors=impostors or (), progress=progress, **vars(encoder)
        )
    others = f", and {counted(len(prints.impostors), 'impostor')}" if prints.impostors else ""
    note(f"{output} has {counted(len(prints.speakers), 'speaker')} ({some(list(prints.speakers))}){others}.")


@app.command()
def remove(
    names: Annotated[list[str], Argument(help="The speakers, as enrolled.", metavar="NAME")],
    prints: _Prints,
) -> None:
    """Delete speakers' voice prints."""
    from afterword.voice.prints import VoicePrints

    known = VoicePrints.load(prints)
    kept = VoicePrints.update(prints, lambda now: (now or known).without(*names))
    note(f"{prints} has {counted(len(kept.speakers), 'speaker')} left.")


@app.command()
@options.with_groups
def verify(
    audio: options.OptionalAudio = None,
    *,
    prints: Annotated[Path | None, Option(help=_PRINTS, metavar="FILE")] = None,
    name: Annotated[
        str | None, Option("--name", help="Who is claimed. Default: the speaker column.", metavar="NAME")
    ] = None,
    false_accept: Annotated[
        float, Option(parser=options.parse_rate, help="The share of impostors to accept.", metavar="RATE")
    ] = 0.01,
    threshold: _Threshold = None,
    trials: Annotated[
        Path | None, Option(help="Measure on these trials: VoxCeleb's or Kaldi's form.", metavar="FILE")
    ] = None,
    recording_pattern: Annotated[
        str | None,
        Option(help="Finds the recording in an id. Only rows of different ones are paired.", metavar="REGEX"),
    ] = None,
    output: options.RowFile = None,
    as_json: options.AsJson = False,
    encoder: EncoderOptions,
) -> None:
    """Judge whether recordings are of the speaker claimed.

    Without --prints it measures EER and minDCF, on --trials or on all pairs of a manifest's rows.
    """
    from afterword.formats.sources import Sources
    from afterword.report.voices import trials_in_full
    from afterword.voice import speakers
    from afterword.voice.trials import score_trials

    if (trials or recording_pattern) if prints else (name or output or threshold is not None):
        raise InputError(
            "--name, --threshold and -o go with --prints; --trials and --recording-pattern go without"
        )
    if not (audio or trials):
        raise InputError("there is no audio. Give AUDIO, or --trials with paths in it")
    sources = Sources(audio or ())
    with ProgressBar() as progress:
        if prints:
            rows = Rows(output, [prints, *sources.files()])
            settings = {"name": name, "false_accept": false_accept, "threshold": threshold, **vars(encoder)}
            speakers.verify(sources, prints, on_result=rows.add, progress=progress, **settings)
            rows.finish()
            return
        settings = vars(encoder) | {"model": encoder.model or RESEMBLYZER, "false_accept": false_accept}
        result = score_trials(
            sources, trials, recording_pattern=recording_pattern, progress=progress, **settings
        )
    show(result, as_json, trials_in_full)
    if result.failures:
        note(f"The trials of {counted(len(result.failures), 'recording')} were left out.", "red")
        raise Exit(1)


@app.command()
@options.with_groups
def identify(
    audio: options.Audio,
    *,
    prints: _Prints,
    false_accept: Annotated[
        float,
        Option(
            parser=options.parse_rate,
            help="The share of strangers to give a name; 1 always names someone.",
            metavar="RATE",
        ),
    ] = 0.05,
    threshold: _Threshold = None,
    output: options.RowFile = None,
    as_json: options.AlwaysJson = False,
    encoder: EncoderOptions,
) -> None:
    """Name each recording's speaker, or "unknown"."""
    from afterword.formats.sources import Sources
    from afterword.report.voices import identified
    from afterword.voice import speakers

    sources = Sources(audio)
    rows = Rows(output, [prints, *sources.files()])
    settings: dict[str, Any] = vars(encoder) | {"threshold": threshold}
    with ProgressBar() as progress:
        found = speakers.identify(
            sources, prints, false_accept=false_accept, on_result=rows.add, progress=progress, **settings
        )
    for line in identified(found):
        note(line)
    rows.finish()


@options.with_groups
def diarize(
    audio: options.Audio,
    *,
    speakers: options.Speakers = None,
    prints: options.Prints = None,
    threshold: Annotated[
        float | None,
        Option(help="Higher finds more speakers. Default: 0.85, for the default model.", metavar="X"),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="An .rttm file. Default: standard output.", metavar="FILE")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines, a recording a line.")] = False,
    encoder: EncoderOptions,
) -> None:
    from afterword.voice import diarization

    rows = Rows()

    def each(result: "Diarization") -> None:
        if as_json or result.error:
            rows.add(result)
        elif output:
            note(f"{result.id}: {counted(len(result.speakers), 'speaker')}")
        else:
            sys.stdout.writelines(map(harmless, diarization.rttm_lines([result])))

    with ProgressBar() as progress:
        diarization.diarize(
            audio,
            output,
            speakers=speakers,
            prints=prints,
            threshold=threshold,
            on_result=each,
            progress=progress,
            **vars(encoder),
        )
    rows.finish()
