"""`finetune`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from afterword.cli import options
from afterword.cli.presenting import check_gates, check_outside, check_report, present, reported, show
from afterword.cli.scoring_options import PairOptions, ReportOptions, WordOptions, scoring_options
from afterword.cli.terminal import ProgressBar
from afterword.errors import InputError
from afterword.training.options import MIN_CONFIDENCE, TrainingOptions


@dataclass(frozen=True)
class DataOptions:
    """What gives a recognizer its labels."""

    teacher: Annotated[
        str | None,
        Option(help="The model or recipe that transcribes --unlabelled. Default: --model.", metavar="NAME"),
    ] = None
    min_confidence: Annotated[
        float, Option(help="Keep transcripts whose calibrated confidence is this high.", metavar="P")
    ] = MIN_CONFIDENCE
    text: Annotated[
        list[Path] | None,
        Option(help="Text to train on as synthetic speech: files and folders.", metavar="FILE..."),
    ] = None
    voice: options.Voices = None
    new_head: Annotated[
        bool,
        Option(
            "--new-head", help="Replace a CTC head, as for a new alphabet. A bare encoder always gets one."
        ),
    ] = False
    as_written: Annotated[
        bool,
        Option("--as-written", help="Do not add the model's capitals and punctuation to bare references."),
    ] = False


@dataclass(frozen=True)
class LoopOptions:
    objective: Annotated[
        str, Option(help="likelihood, mwer, or contrastive to go on pretraining wav2vec 2.0.", metavar="NAME")
    ] = TrainingOptions.objective
    epochs: Annotated[
        int | None, Option(help="Passes over the data. Default: by its amount.", metavar="N")
    ] = None
    learning_rate: Annotated[
        float | None, Option(help="The peak rate. Default: by what is trained.", metavar="X")
    ] = None
    batch_size: Annotated[int, Option(help="Utterances a step.", metavar="N")] = TrainingOptions.batch_size
    rank: Annotated[int, Option(help="The size of the low-rank adapters.", metavar="N")] = (
        TrainingOptions.rank
    )
    full: Annotated[bool, Option("--full", help="Train the weights themselves, without adapters.")] = False
    encoder: Annotated[
        bool | None,
        Option(
            "--train-encoder/--freeze-encoder",
            help="Whether the encoder is trained. Default: not in attention models, such as Whisper.",
        ),
    ] = None
    nbest: Annotated[int, Option(help="Hypotheses in a list, for mwer.", metavar="N")] = TrainingOptions.nbest
    max_forgetting: Annotated[
        float,
        Option(
            parser=options.parse_rate,
            help="The relative rise in errors that --general may show.",
            metavar="RATE",
        ),
    ] = TrainingOptions.max_forgetting
    seed: Annotated[
        int, Option(help="For the order of examples and all else that is random.", metavar="N")
    ] = TrainingOptions.seed


@options.with_groups
def finetune(
    *,
    model: options.StartingModel,
    output: Annotated[Path, Option("--output", "-o", help="The model folder to write.", metavar="FOLDER")],
    train: Annotated[
        list[Path] | None, Option(help="Labelled audio to train on.", metavar="MANIFEST...")
    ] = None,
    dev: Annotated[
        Path | None,
        Option(
            help="Labelled audio to choose the checkpoint by. Default: held out of --train.",
            metavar="MANIFEST",
        ),
    ] = None,
    test: options.TestSet = None,
    general: Annotated[
        Path | None,
        Option(help="Labelled audio from outside the domain, to limit forgetting.", metavar="MANIFEST"),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, Option(help="Audio to self-train on.", metavar="AUDIO...")
    ] = None,
    data: DataOptions,
    loop: LoopOptions,
    device: options.Device = "auto",
    words: WordOptions,
    shown: ReportOptions,
    pairs: PairOptions,
) -> None:
    """A run that was killed goes on where it stopped."""
    from afterword.report.training import finetuning_in_full, pretraining_in_full
    from afterword.training import job, pretraining

    common: dict[str, Any] = vars(loop) | {
        "output": output,
        "dev": dev,
        "test": test,
        "general": general,
        "device": device,
    }
    if loop.objective == "contrastive":
        if words.columns:
            raise InputError("contrastive training takes no --columns. Give its manifests a header")
        if (data, shown) != (DataOptions(), ReportOptions(as_json=shown.as_json)):
            raise InputError(
                "contrastive training has no transcripts. Leave out the options for texts and scores"
            )
        with ProgressBar() as progress:
            audio = [*(train or ()), *(unlabelled or ())]
            encoder = pretraining.pretrain(
                model, train=audio, speaker_pattern=words.speaker_pattern, progress=progress, **common
            )
        show(encoder, shown.as_json, pretraining_in_full)
        raise Exit(int(bool(encoder.failures) or (pairs.fail_if_worse and encoder.verdict == "worse")))
    check_outside(shown.report, output, "model")
    check_report(shown.report, [dev, test, general, *(train or ()), *(data.text or ())])
    with ProgressBar() as progress:
        result = job.finetune(
            model,
            train=train or (),
            unlabelled=unlabelled or (),
            teacher=data.teacher,
            min_confidence=data.min_confidence,
            text=data.text or (),
            voices=data.voice or (),
            new_head=data.new_head,
            as_written=data.as_written,
            scoring=scoring_options(words, shown, pairs=pairs),
            columns=options.column_names(words.columns),
            progress=progress,
            **common,
        )
    with reported(result, shown.report, words.keywords, private=True):
        present(result, shown, finetuning_in_full)
    check_gates(result, shown, pairs, result.failures)
