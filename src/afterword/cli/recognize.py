"""`adapt` and `transcribe`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from afterword.cli import options
from afterword.cli.presenting import check_gates, check_outside, check_report, present, reported
from afterword.cli.scoring_options import PairOptions, ReportOptions, WordOptions, scoring_options
from afterword.cli.terminal import ProgressBar, note
from afterword.cli.transcripts import STANDARD_INPUT, from_pipe, print_transcripts, streamed
from afterword.errors import InputError, counted
from afterword.models import DEFAULT_CTC_MODEL, DEFAULT_MODEL
from afterword.records import Transcript, Utterance

if TYPE_CHECKING:
    from afterword.voice.diarization import Diarizer


@options.with_groups
def adapt(
    *,
    model: options.StartingModel,
    dev: Annotated[Path, Option(help="Labelled audio to tune on.", metavar="MANIFEST")],
    output: Annotated[Path, Option("--output", "-o", help="The recipe folder to write.", metavar="FOLDER")],
    test: options.TestSet = None,
    text: Annotated[
        list[Path] | None, Option(help="Domain text: files and folders.", metavar="FILE...")
    ] = None,
    lm: options.Lm = None,
    phrases: options.PhraseFile = None,
    carrier: options.Carriers = None,
    vocabulary: options.Vocabulary = None,
    source_text: Annotated[
        list[Path] | None,
        Option(
            help="Text like the model's training transcripts, to subtract. Not for CTC.", metavar="FILE..."
        ),
    ] = None,
    neural_lm: options.NeuralLm = None,
    prompt: options.Prompt = None,
    rescore_lm: options.RescoreLm = None,
    second_pass: options.SecondPass = None,
    order: options.Order = 4,
    device: options.Device = "auto",
    words: WordOptions,
    shown: ReportOptions,
    pairs: PairOptions,
) -> None:
    from afterword.adapt.job import adapt_model
    from afterword.report.jobs import adaptation_in_full
    from afterword.report.page import is_report

    # Beside the recipe and not in it, since it holds the test set's transcripts.
    report = shown.report or Path(f"{output.resolve() if output.name in ('', '..') else output}.report.html")
    if not shown.report and os.path.exists(report) and not is_report(report):
        raise InputError("is not a report, and would be replaced by one. Name another with --report", report)
    check_outside(report, output, "recipe")
    check_report(shown.report, [dev, test, phrases, vocabulary, *(text or ()), *(source_text or ())])
    with ProgressBar() as progress:
        result = adapt_model(
            model,
            dev=dev,
            output=output,
            test=test,
            text=text or (),
            lm=lm,
            phrases=phrases,
            carriers=carrier or (),
            vocabulary=vocabulary,
            source_text=source_text or (),
            neural_lm=neural_lm,
            prompt=prompt or "",
            rescore_lm=rescore_lm or (),
            second_pass=second_pass,
            order=order,
            scoring=scoring_options(words, shown, pairs=pairs),
            columns=options.column_names(words.columns),
            device=device,
            progress=progress,
        )
    with reported(result, report, words.keywords, private=True):
        present(result, shown, adaptation_in_full)
        for line in result.notes if shown.as_json else ():
            note(line)
    check_gates(result, shown, pairs, result.failures)


@options.with_groups
def transcribe(
    audio: options.Audio,
    *,
    model: Annotated[
        str | None,
        Option(help=f"{options.RECOGNIZER_HELP} Default: {DEFAULT_MODEL}.", metavar="NAME"),
    ] = None,
    recognizer: options.RecognizerOptions,
    language: Annotated[
        str | None,
        Option(
            help="The language spoken, such as en. Default: the language column, the recipe's, or detected.",
            metavar="CODE",
        ),
    ] = None,
    stream: Annotated[
        bool,
        Option("--stream", help="Print partial text as it comes, and final text at each pause. For CTC."),
    ] = False,
    rate: options.Rate = 16_000,
    diarize: Annotated[
        bool, Option("--diarize", help="Cut the text into turns, and label their speakers.")
    ] = False,
    speakers: options.Speakers = None,
    prints: options.Prints = None,
    nbest: Annotated[int, Option(min=1, max=10_000, help="Hypotheses to write in .jsonl.", metavar="N")] = 1,
    columns: Annotated[
        str | None,
        Option(help="The columns of manifests without a header, such as id,audio.", metavar="NAMES"),
    ] = None,
    scheduler: options.Scheduler = None,
    lattices: options.Lattices = None,
    output: options.TranscriptFile = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines on a terminal too.")] = False,
) -> None:
    """With -o, a run that was killed goes on where it stopped.

    Without -o it prints text on a terminal, and JSON Lines into a pipe.
    """
    arriving = None
    if STANDARD_INPUT in audio:
        if not stream or len(audio) > 1 or sys.stdin.isatty():
            raise InputError("- stands for raw audio from a pipe. Give it alone, with --stream")
        arriving = from_pipe(rate)
    diarize = diarize or speakers is not None or prints is not None
    if stream and diarize:
        raise InputError("speakers are told apart over a whole recording, so not with --stream")
    if stream and (lattices or scheduler):
        cause = "writes no lattices" if lattices else "runs on this machine, without --scheduler"
        raise InputError(f"--stream {cause}. Leave out one of the two")
    if model is None:
        model = DEFAULT_CTC_MODEL if stream or lattices else DEFAULT_MODEL
        if stream or lattices:
            note(f"This takes a CTC model, so the default is {model}, which knows English only.")
    from afterword.batch.job import Destination, Transcription, transcribe_files
    from afterword.formats.files import plain_suffix
    from afterword.formats.sources import Sources
    from afterword.recognizer import Recognizer
    from afterword.settings import Settings

    sources = Sources([Utterance("stream")] if arriving else audio, options.column_names(columns))
    settings: dict[str, Any] = recognizer.as_settings() | {"model": model, "language": language}
    raw = False  # some confidences are not calibrated

    def show(transcript: Transcript) -> None:
        nonlocal raw
        if transcript.error:
            note(f"Skipped {transcript.error}", "red")
        elif not (output or stream):
            print_transcripts([transcript], len(sources) > 1, as_json or nbest > 1, diarize)
        raw |= bool(transcript.hypothesis and transcript.words and not transcript.hypothesis.calibrated)

    with ProgressBar() as progress:
        if stream:
            destination = Destination(sources, Settings(**settings), output)
            progress.begin("Loading the model")
            heard = streamed(Recognizer.load(**settings), sources, nbest, as_json, arriving)
            result = Transcription(len(sources), destination.write(heard, show))
        else:
            result = transcribe_files(
                sources,
                output,
                nbest=nbest,
                lattices=lattices,
                scheduler=scheduler,
                diarize=diarize and _diarizer(speakers, prints, recognizer.device),
                on_transcript=show,
                progress=progress,
                **settings,
            )
    if result.reused:
        note(f"Reused {result.reused:,} of {counted(len(sources), 'transcript')} from an earlier run.")
    if raw and output and plain_suffix(output) == ".ctm":
        note("The confidences are not calibrated. adapt and calibrate can do that.")
    if result.failed:
        note(f"{result.failed:,} of {counted(len(sources), 'utterance')} could not be read.", "red")
        if result.unfinished:
            note(f"A rerun tries only those. If you need none, delete {result.unfinished}")
        raise Exit(1)


def _diarizer(speakers: int | None, prints: Path | None, device: str) -> "Diarizer":
    from afterword.voice.diarization import Diarizer

    return Diarizer(speakers, prints=prints, device=device)
