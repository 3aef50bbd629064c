"""`score` and `compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from afterword.cli import options
from afterword.cli.terminal import print_json
from afterword.errors import InputError

Reference = Annotated[Path, Argument(help="The true transcripts.", metavar="REF")]


def score(
    reference: Reference,
    hypothesis: Annotated[Path, Argument(help="A system's transcripts.", metavar="HYP")],
    normalizer: options.Normalizer = "basic",
    unit: options.Unit = "mixed",
    keywords: options.KeywordFile = None,
    speaker_pattern: options.SpeakerPattern = None,
    columns: options.Columns = None,
    hyp_columns: options.HypothesisColumns = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure the word error rate, with an interval over speakers."""
    from afterword.stats.from_files import compare_files
    from afterword.stats.scoring import to_json

    scoring = options.scoring_options(normalizer, unit, keywords, speaker_pattern)
    result = compare_files(
        reference, [hypothesis], scoring, *map(options.column_names, (columns, hyp_columns))
    )
    if as_json:
        print_json(to_json(result.systems[0]))
    else:
        from afterword.cli.figures import show_score

        show_score(result.systems[0])


def compare(
    reference: Reference,
    hypotheses: Annotated[list[Path], Argument(help="Two or more systems' transcripts.", metavar="HYP...")],
    normalizer: options.Normalizer = "basic",
    unit: options.Unit = "mixed",
    keywords: options.KeywordFile = None,
    speaker_pattern: options.SpeakerPattern = None,
    columns: options.Columns = None,
    hyp_columns: options.HypothesisColumns = None,
    as_json: options.AsJson = False,
) -> None:
    """Say whether one system is really better than another."""
    from afterword.stats.from_files import compare_files
    from afterword.stats.scoring import to_json

    if len(hypotheses) < 2:
        raise InputError("compare needs the transcripts of two or more systems. For one, use score")
    scoring = options.scoring_options(normalizer, unit, keywords, speaker_pattern)
    result = compare_files(reference, hypotheses, scoring, *map(options.column_names, (columns, hyp_columns)))
    if as_json:
        print_json(to_json(result))
    else:
        from afterword.cli.figures import show_comparison

        show_comparison(result)
