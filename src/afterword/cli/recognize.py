"""`adapt` and `transcribe`."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from afterword.cli import options
from afterword.cli.scoring import check_gates, present
from afterword.cli.scoring_options import PairOptions, ReportOptions, WordOptions, scoring_options
from afterword.cli.terminal import ProgressBar, harmless, note
from afterword.errors import counted
from afterword.models import DEFAULT_MODEL
from afterword.records import Transcript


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
        str, Option(help="A recipe folder, or a model's hub name or folder.", metavar="NAME")
    ] = DEFAULT_MODEL,
    lm: options.Lm = None,
    phrases: options.PhraseFile = None,
    carrier: options.Carriers = None,
    vocabulary: options.Vocabulary = None,
    neural_lm: options.NeuralLm = None,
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
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .jsonl, .txt, .ctm, .srt or .vtt file.", metavar="FILE")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines on a terminal too.")] = False,
) -> None:
    """Transcribe audio. Without -o it prints text on a terminal, and JSON Lines into a pipe."""
    from afterword.formats import transcripts
    from afterword.formats.files import check_output, writing
    from afterword.formats.sources import collect_utterances
    from afterword.recipe import files_of
    from afterword.recognizer import Recognizer

    utterances = collect_utterances(audio)
    if output:
        write = transcripts.writer_for(output, utterances)
        inputs = [
            *audio,
            lm,
            phrases,
            vocabulary,
            *files_of(Path(model)),
            *(utterance.audio for utterance in utterances),
        ]
        check_output(output, filter(None, inputs))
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
        )
        results = readable(recognizer.transcripts(utterances, nbest, progress))
        if output:
            with writing(output) as file:
                file.writelines(line.encode(errors="backslashreplace") for line in write(results))
        elif sys.stdout.isatty() and not as_json and nbest == 1:
            sys.stdout.writelines(map(harmless, transcripts.text_lines(results, len(utterances) > 1)))
        else:
            for line in transcripts.manifest_lines(results, None):
                print(line, end="", flush=True)
    if failures:
        note(f"{len(failures):,} of {counted(len(utterances), 'utterance')} could not be read.", "red")
        raise Exit(1)
