"""`listen`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from afterword.cli import options
from afterword.cli.presenting import check_gates, check_report, present, reported, show
from afterword.cli.scoring_options import PairOptions, ReportOptions
from afterword.cli.terminal import ProgressBar, note, print_json
from afterword.errors import InputError, counted
from afterword.models import DEFAULT_MODEL

app = Typer(no_args_is_help=True, rich_markup_mode=None)

_BY = Option(help="Take each value of a column, such as speaker, as a system.", metavar="COLUMN")


@dataclass(frozen=True)
class _CheckOptions(ReportOptions):
    by: Annotated[list[str] | None, _BY] = None


@app.command()
def make(
    systems: Annotated[
        list[Path], Argument(help="A folder or a manifest for each system.", metavar="SYSTEM")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The folder to give to raters.", metavar="FOLDER")],
    test: Annotated[
        str, Option(help="Ratings from 1 to 5, or choices between two.", metavar="mos|ab")
    ] = "mos",
    by: Annotated[str | None, _BY] = None,
    question: Annotated[str | None, Option(help="What raters are asked.", metavar="TEXT")] = None,
    per_rater: Annotated[int | None, Option(help="Trials for each rater. Default: all.", metavar="N")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Make a blind, shuffled test as a static page."""
    from afterword.report.listening import make_listening_test

    with ProgressBar() as progress:
        made = make_listening_test(
            systems, output, test=test, by=by, question=question, per_rater=per_rater, progress=progress
        )
    note(f"{made.page} has {counted(made.trials, 'trial')}, from {', '.join(made.systems)}.")
    note(f"Each rater gets {made.per_rater:,}. A verdict takes at least {made.raters_needed} raters.")
    note(f"Give raters the folder, but not its key. Then: afterword listen score {made.key} RATINGS...")
    if as_json:
        print_json(asdict(made))


@app.command()
def score(
    key: Annotated[Path, Argument(help="The .key.json file from listen make.", metavar="KEY")],
    ratings: Annotated[
        list[Path], Argument(help="The raters' files, or folders of them.", metavar="RATINGS")
    ],
    as_json: options.AsJson = False,
) -> None:
    """Analyse the ratings, with intervals over raters."""
    from afterword.report.voices import listening_in_full
    from afterword.voice.listening.analysis import score_listening_test

    show(score_listening_test(key, ratings), as_json, listening_in_full)


@app.command()
@options.with_groups
def check(
    systems: Annotated[
        list[Path], Argument(help="A manifest with texts for each system.", metavar="MANIFEST")
    ],
    *,
    model: Annotated[str, Option(help=options.RECOGNIZER_HELP, metavar="NAME")] = DEFAULT_MODEL,
    language: options.Language = None,
    normalizer: options.Normalizer = None,
    device: options.Device = "auto",
    shown: _CheckOptions,
    pairs: PairOptions,
) -> None:
    """Measure intelligibility as round-trip WER.

    That is how much of the text a recognizer fails to get back.
    """
    from afterword.report.comparisons import comparison_in_full
    from afterword.report.scores import score_in_full
    from afterword.voice.listening.round_trip import round_trip

    by = shown.by[0] if shown.by else None
    if len(shown.by or ()) > 1:
        raise InputError("--by takes one column here, whose values are the systems")
    check_report(shown.report, systems)
    with ProgressBar() as progress:
        result = round_trip(
            systems,
            by=by,
            ladder=shown.ladder,
            gain=pairs.gain,
            model=model,
            language=language,
            normalizer=normalizer,
            device=device,
            progress=progress,
        )
    with reported(result, shown.report, None):
        if result.pairs:
            present(result, shown, comparison_in_full)
        else:
            present(result.systems[0], shown, lambda each: score_in_full(each, shown.top))
    check_gates(result, shown, pairs)
