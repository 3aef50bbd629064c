"""`adapt` and `transcribe`."""

import collections
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from afterword.cli import options
from afterword.cli.scoring import check_gates, present
from afterword.cli.scoring_options import PairOptions, ReportOptions, WordOptions, scoring_options
from afterword.cli.terminal import ProgressBar, note
from afterword.cli.transcripts import STANDARD_INPUT, print_transcripts, streamed
from afterword.errors import InputError, counted, needs_extra
from afterword.models import DEFAULT_CTC_MODEL, DEFAULT_MODEL
from afterword.records import Transcript, Utterance


@options.with_groups
def adapt(
    *,
    model: Annotated[str, Option(help="A model's hub name or folder.", metavar="NAME")],
    dev: Annotated[Path, Option(help="Labelled audio to tune on.", metavar="MANIFEST")],
    output: Annotated[Path, Option("--output", "-o", help="The recipe folder to write.", metavar="FOLDER")],
    test: Annotated[
        Path | None, Option(help="Labelled audio to judge on. Default: half of --dev.", metavar="MANIFEST")
    ] = None,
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
    report: ReportOptions,
    pairs: PairOptions,
) -> None:
    """Adapt a recognizer with text and phrases, and judge the gain."""
    from afterword.adapt.job import adapt_model
    from afterword.cli.comparisons import show_adaptation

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
            scoring=scoring_options(words, report, pairs=pairs),
            columns=options.column_names(words.columns),
            device=device,
            progress=progress,
        )
    present(result, report, show_adaptation)
    for line in result.notes if report.as_json else ():
        note(line)
    check_gates(result, report, pairs)
    if result.failures:
        note(f"{counted(len(result.failures), 'utterance')} could not be read, and were left out.", "red")
        raise Exit(1)


def transcribe(
    audio: Annotated[list[Path], Argument(help="Audio files, folders and manifests.", metavar="AUDIO...")],
    model: Annotated[
        str | None,
        Option(
            help=f"A recipe folder, or a model's hub name or folder. Default: {DEFAULT_MODEL}.",
            metavar="NAME",
        ),
    ] = None,
    lm: options.Lm = None,
    phrases: options.PhraseFile = None,
    carrier: options.Carriers = None,
    vocabulary: options.Vocabulary = None,
    neural_lm: options.NeuralLm = None,
    rescore_lm: options.RescoreLm = None,
    second_pass: options.SecondPass = None,
    stream: Annotated[
        bool,
        Option("--stream", help="Print partial text as it comes, and final text at each pause. For CTC."),
    ] = False,
    rate: Annotated[
        int,
        Option(
            min=4000,
            max=384_000,
            help="Of raw 16-bit mono audio, with --stream and - as AUDIO.",
            metavar="HZ",
        ),
    ] = 16_000,
    language: Annotated[
        str | None,
        Option(help="Such as en. Default: the language column, the recipe's, or detected.", metavar="CODE"),
    ] = None,
    prompt: options.Prompt = None,
    beam: Annotated[int | None, Option(help="Hypotheses kept per step; 1 is greedy.", metavar="N")] = None,
    patience: Annotated[
        float | None, Option(help="For attention models: stop once this many beams have ended.", metavar="X")
    ] = None,
    keep_faint: Annotated[
        bool, Option("--keep-faint", help="Keep unsure text for what may be only noise.")
    ] = False,
    nbest: Annotated[int, Option(min=1, max=10_000, help="Hypotheses to write in .jsonl.", metavar="N")] = 1,
    device: options.Device = "auto",
    lattices: options.Lattices = None,
    output: options.TranscriptFile = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines on a terminal too.")] = False,
) -> None:
    """Transcribe audio. Without -o it prints text on a terminal, and JSON Lines into a pipe."""
    arriving = None
    if STANDARD_INPUT in audio:
        if not stream or len(audio) > 1 or sys.stdin.isatty():
            raise InputError("- stands for raw audio from a pipe. Give it alone, with --stream")
        with needs_extra("models"):
            from afterword.audio.arriving import Arriving
        arriving = Arriving(sys.stdin.fileno(), rate)
    if stream and lattices:
        raise InputError("--stream writes no lattices. Leave out one of the two")
    if model is None:
        model = DEFAULT_CTC_MODEL if stream or lattices else DEFAULT_MODEL
        if stream or lattices:
            note(f"This takes a CTC model, so the default is {model}, which knows English only.")
    from afterword.formats import transcripts
    from afterword.formats.files import check_output, plain_suffix
    from afterword.formats.sources import collect_utterances
    from afterword.lattices import slf
    from afterword.recipe import files_of
    from afterword.recognizer import Recognizer

    utterances = [Utterance("stream")] if arriving else collect_utterances(audio)
    given = [*audio, lm, phrases, vocabulary, *map(Path, rescore_lm or ()), *files_of(Path(model))]
    inputs = list(filter(None, [*given, *(utterance.audio for utterance in utterances)]))
    if output:
        write = transcripts.writer_for(output, utterances)
        check_output(output, inputs)
    if lattices:
        slf.check_destination(lattices, [utterance.id for utterance in utterances], inputs, output)
    failures = []

    def readable(results: Iterable[Transcript]) -> Iterator[Transcript]:
        for transcript in results:
            if transcript.error:
                failures.append(transcript)
                note(f"Skipped {transcript.error}", "red")
            else:
                yield transcript
        if len(failures) == len(utterances):  # raised while writing, so an earlier output is kept
            raise Exit(1)

    with ProgressBar() as progress:
        progress.begin("Loading the model")
        recognizer = Recognizer.load(
            model,
            lm=lm,
            phrases=phrases,
            carriers=carrier or (),
            vocabulary=vocabulary,
            beam=beam,
            device=device,
            language=language,
            prompt=prompt,
            neural_lm=neural_lm,
            patience=patience,
            keep_faint=keep_faint,
            rescore_lm=rescore_lm or (),
            second_pass=second_pass,
        )
        if stream:
            results = readable(streamed(recognizer, utterances, nbest, as_json, arriving))
        else:
            results = readable(recognizer.transcripts(utterances, nbest, progress, bool(lattices)))
        if lattices:
            results = slf.writing_lattices(results, lattices)
        if output:
            transcripts.write_lines(write(results), output)
        elif stream:
            collections.deque(results, 0)
        else:
            print_transcripts(results, len(utterances) > 1, as_json or nbest > 1)
    if output and plain_suffix(output) == ".ctm" and not recognizer.recipe.calibration:
        note("The confidences are not calibrated. adapt and calibrate can do that.")
    if failures:
        note(f"{len(failures):,} of {counted(len(utterances), 'utterance')} could not be read.", "red")
        raise Exit(1)
