"""`evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from afterword.cli import options
from afterword.cli.presenting import check_gates, check_report, present, reported
from afterword.cli.scoring_options import PairOptions, ReportOptions, WordOptions, scoring_options
from afterword.cli.terminal import ProgressBar, note


@options.with_groups
def evaluate(
    manifests: Annotated[list[Path], Argument(help="Test sets of labelled audio.", metavar="MANIFEST")],
    *,
    model: Annotated[
        list[str],
        Option(help=f"{options.RECOGNIZER_HELP} May be repeated; the first is the baseline.", metavar="NAME"),
    ],
    conditions: options.ConditionOptions,
    in_distribution: Annotated[
        str | None,
        Option(help="The set that is like the models' training data. Default: the first.", metavar="SET"),
    ] = None,
    training_text: Annotated[
        list[Path] | None,
        Option("--training-text", "--text", help="Look for test sentences in this text.", metavar="FILE..."),
    ] = None,
    output: Annotated[
        Path,
        Option("--output", "-o", help="The folder for results and reusable transcripts.", metavar="FOLDER"),
    ] = Path("afterword-evaluation"),
    scheduler: options.Scheduler = None,
    recognizer: options.RecognizerOptions,
    words: WordOptions,
    shown: ReportOptions,
    pairs: PairOptions,
) -> None:
    """Finished work is reused."""
    from afterword.evaluation import job
    from afterword.report.evaluations import evaluation_in_full, work_done

    check_report(shown.report, [*manifests, *(training_text or ())])
    with ProgressBar() as progress:
        result = job.evaluate(
            manifests,
            model,
            output=output,
            **conditions.as_arguments(),
            in_distribution=in_distribution,
            training_text=training_text or (),
            scoring=scoring_options(words, shown, pairs=pairs),
            columns=options.column_names(words.columns),
            scheduler=scheduler,
            progress=progress,
            **recognizer.as_settings(),
        )
    with reported(result, shown.report, words.keywords):
        present(result, shown, evaluation_in_full)
    if shown.as_json:
        note(work_done(result))
    check_gates(result, shown, pairs, result.failures)
