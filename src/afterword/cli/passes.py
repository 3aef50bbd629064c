"""`rescore`, `combine` and `calibrate`."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from afterword.cli import options
from afterword.cli.presenting import check_report, reported, show
from afterword.cli.scoring_options import ReportOptions, WordOptions, scoring_options
from afterword.cli.terminal import ProgressBar, note
from afterword.cli.transcripts import print_transcripts
from afterword.errors import InputError, counted
from afterword.garbage import seldom_collected

if TYPE_CHECKING:
    from afterword.fusion.weights import Weights
    from afterword.records import Transcript
    from afterword.report.blocks import Blocks


@options.with_groups
def rescore(
    nbest: Annotated[
        Path, Argument(help="An n-best file, or HTK lattices: a file or a folder.", metavar="NBEST")
    ],
    *,
    lm: Annotated[
        list[str] | None,
        Option(
            "--lm",
            "--neural-lm",
            help="An n-gram model or a causal LM. Repeat it for one of each.",
            metavar="FILE|NAME",
        ),
    ] = None,
    source_lm: Annotated[
        Path | None,
        Option(help="An n-gram model of the recognizer's training text, to subtract.", metavar="FILE"),
    ] = None,
    second_pass: options.SecondPass = None,
    tune_on: Annotated[
        tuple[Path, Path] | None,
        Option(help="Other lists and their references, to fit the weights on.", metavar="NBEST REF"),
    ] = None,
    weight: Annotated[
        list[str] | None, Option(help="Fix a weight, such as lm=0.5, length=1 or ilm=0.2.", metavar="NAME=X")
    ] = None,
    scale: Annotated[
        float | None, Option(help="Scales totals into log-probabilities. Default: 1, or tuned.", metavar="X")
    ] = None,
    mbr: Annotated[
        bool, Option("--mbr", help="Choose the text with the fewest expected word errors.")
    ] = False,
    correct_with: Annotated[
        str | None, Option(help="An instruction-tuned LM that proposes corrections.", metavar="NAME")
    ] = None,
    correct_at: Annotated[
        str | None, Option(help="Its OpenAI-compatible address. Transcripts are sent there.", metavar="URL")
    ] = None,
    reference: Annotated[
        Path | None, Option(help="True texts, to judge the result by.", metavar="REF")
    ] = None,
    depth: Annotated[int, Option("--nbest", help="Texts to list from each lattice.", metavar="N")] = 10,
    lattices: options.Lattices = None,
    device: options.Device = "auto",
    output: options.TranscriptFile = None,
    words: WordOptions,
    hyp_columns: options.HypColumns = None,
    report: options.Report = None,
    as_json: options.AsJson = False,
) -> None:
    """Language models or a second recognizer score their texts anew."""
    from afterword.report.jobs import rescoring_in_full

    if report and not reference:
        raise InputError("a report needs the true texts. Give --reference")
    check_report(report, [nbest, reference, *(tune_on or ())])
    with ProgressBar() as progress:
        from afterword.rescoring.job import rescore_files

        result = rescore_files(
            nbest,
            output,
            lm=lm or (),
            source_lm=source_lm,
            second_pass=second_pass,
            weights=_weights(weight or ()),
            scale=scale,
            mbr=mbr,
            tune_on=tune_on,
            reference=reference,
            correct_with=correct_with,
            correct_at=correct_at,
            lattices=lattices,
            depth=depth,
            scoring=scoring_options(words, ReportOptions()),
            columns=options.column_names(words.columns),
            hyp_columns=options.column_names(hyp_columns),
            device=device,
            progress=progress,
        )
    unsaved = None if output or lattices or reference else result.transcripts
    with reported(result, report, words.keywords):
        _present(result, as_json, rescoring_in_full, unsaved)


@seldom_collected()
def combine(
    hypotheses: Annotated[
        list[Path],
        Argument(help="Two or more systems' transcripts. The first sets the style.", metavar="HYP"),
    ],
    output: options.TranscriptFile = None,
    weights: Annotated[
        list[str] | None,
        Option(help="One for each system's vote. Default: by how it agrees with the rest.", metavar="X,..."),
    ] = None,
    language: options.Language = None,
    normalizer: options.Normalizer = None,
    hyp_columns: options.HypColumns = None,
    as_json: options.AsJson = False,
) -> None:
    from afterword.combining.job import Combination, combine_files

    def in_full(result: Combination) -> "Blocks":
        size = f"{counted(result.words, 'word')} in {counted(result.utterances, 'utterance')}"
        yield f"Combined {len(hypotheses)} systems into {size}; normalizer: {result.normalizer}."
        for path, weight in zip(hypotheses, result.weights, strict=True):
            yield f"  {weight:.2f}  {path}"
        yield "Each word's confidence is its share of the weighted votes, and is not calibrated."

    result = combine_files(
        *hypotheses,
        output=output,
        weights=options.numbers_in(weights, float, "--weights takes numbers, such as 2,1,1") or None,
        normalizer=normalizer,
        language=language,
        hyp_columns=options.column_names(hyp_columns),
    )
    _present(result, as_json, in_full, None if output else result.transcripts)


@options.with_groups
@seldom_collected()
def calibrate(
    files: Annotated[
        list[Path], Argument(help="REF and HYP, or with --apply only HYP.", metavar="[REF] HYP")
    ],
    *,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="The calibration, or with --apply a .ctm or .jsonl file.", metavar="FILE"
        ),
    ] = None,
    apply: Annotated[Path | None, Option(help="Use this calibration on HYP.", metavar="CALIBRATION")] = None,
    method: Annotated[
        str | None,
        Option(
            help="temperature, platt, piecewise or learned. Default: by cross-validation.", metavar="NAME"
        ),
    ] = None,
    lm: Annotated[
        Path | None,
        Option(help="An n-gram model to score words by, in fitting and applying.", metavar="FILE"),
    ] = None,
    words: WordOptions,
    hyp_columns: options.HypColumns = None,
    as_json: options.AsJson = False,
) -> None:
    """It fits a calibration to REF and HYP, or with --apply uses one on HYP."""
    from afterword.confidence import job
    from afterword.report.confidences import fit_in_full

    if len(files) != (1 if apply else 2) or (apply and method):
        raise InputError("give REF HYP to fit a calibration, or --apply CALIBRATION HYP to use one")
    named = options.column_names(hyp_columns)
    if apply:
        transcripts = job.apply_calibration(apply, files[0], output, lm=lm, hyp_columns=named)
        if not output:
            print_transcripts(transcripts, with_ids=True, as_json=True)
        note(f"Calibrated {counted(sum(len(each.words) for each in transcripts), 'word')}.")
        return
    scoring, columns = scoring_options(words, ReportOptions()), options.column_names(words.columns)
    fit = job.calibrate(
        files[0], files[1], output, method=method, lm=lm, columns=columns, hyp_columns=named, scoring=scoring
    )
    show(fit, as_json, fit_in_full)
    if not output:
        note("Nothing was saved. Give -o FILE to keep the calibration.")


def _weights(settings: Sequence[str]) -> "Weights":
    from afterword.formats.tables import signed
    from afterword.fusion.weights import Weights
    from afterword.rescoring.formula import TERMS

    given = {}
    for setting in settings:
        name, _, value = setting.partition("=")
        if (name := name.strip().replace("-", "_")) not in TERMS:
            raise InputError(f"there is no weight {name!r}. Give NAME=X with one of: {', '.join(TERMS)}")
        given[name] = signed(value, f"the weight {name!r}", None, None)
    return Weights(**given)


def _present(
    result: Any, as_json: bool, in_full: Callable[[Any], "Blocks"], unsaved: "Sequence[Transcript] | None"
) -> None:
    """Transcripts that go nowhere else take standard output, and the report then goes to standard error."""
    if unsaved is None:
        show(result, as_json, in_full)
        return
    print_transcripts(unsaved, len(unsaved) > 1, as_json)
    with contextlib.redirect_stdout(sys.stderr):
        show(result, False, in_full)
