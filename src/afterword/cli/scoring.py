"""`score`, `compare` and `normalize`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from afterword.cli import options
from afterword.cli.presenting import check_gates, check_report, present, reported
from afterword.cli.scoring_options import (
    FileOptions,
    PairOptions,
    ReportOptions,
    WordOptions,
    scoring_options,
)
from afterword.cli.terminal import harmless, note
from afterword.errors import InputError
from afterword.garbage import seldom_collected

if TYPE_CHECKING:
    from afterword.scoring.comparison import Comparison

Reference = Annotated[Path, Argument(help="The true transcripts: a file or a folder.", metavar="REF")]


@options.with_groups
@seldom_collected()
def score(
    reference: Reference,
    hypothesis: Annotated[Path, Argument(help="A system's transcripts.", metavar="HYP")],
    words: WordOptions,
    files: FileOptions,
    shown: ReportOptions,
) -> None:
    from afterword.report.scores import score_in_full

    result = _compare(reference, [hypothesis], words, files, shown, None)
    with reported(result, shown.report, words.keywords):
        present(result.systems[0], shown, lambda score: score_in_full(score, shown.top))
    check_gates(result, shown, PairOptions())


@options.with_groups
@seldom_collected()
def compare(
    reference: Reference,
    hypotheses: Annotated[list[Path], Argument(help="Two or more systems' transcripts.", metavar="HYP")],
    words: WordOptions,
    files: FileOptions,
    shown: ReportOptions,
    pairs: PairOptions,
) -> None:
    from afterword.report.comparisons import comparison_in_full
    from afterword.scoring.comparison import check_count

    check_count(len(hypotheses))
    result = _compare(reference, hypotheses, words, files, shown, pairs)
    with reported(result, shown.report, words.keywords):
        present(result, shown, comparison_in_full)
    check_gates(result, shown, pairs)


def normalize(
    file: Annotated[
        Path | None,
        Argument(help="Text, or transcripts in any format. Default: standard input.", metavar="FILE"),
    ] = None,
    language: options.Language = None,
    normalizer: options.Normalizer = None,
    columns: options.Columns = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A .jsonl or text file.", metavar="FILE")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON Lines.")] = False,
) -> None:
    from afterword.formats.files import check_output, decode, files_under, plain_suffix, writing
    from afterword.scoring.normalizing import normalize_source
    from afterword.scoring.options import ScoringOptions

    if file == Path("-"):
        file = None
    if output:
        if plain_suffix(output) not in ("", ".txt", ".jsonl"):
            raise InputError("has no format that normalize writes. End the name in .jsonl or .txt", output)
        given = [
            file,
            Path(normalizer) if normalizer else None,
            *(files_under(file) if file and file.is_dir() else ()),
        ]
        check_output(output, filter(None, given))
    source = file or decode(sys.stdin.buffer.read(), "standard input")
    as_json |= plain_suffix(output or file or Path()) == ".jsonl"
    chosen = ScoringOptions(normalizer, language=language)
    name, lines = normalize_source(source, chosen, options.column_names(columns), as_json, output)
    note(f"Normalizer: {name}")
    if output:
        with writing(output) as written:
            written.write("".join(lines).encode(errors="backslashreplace"))
    else:
        sys.stdout.writelines(map(harmless, lines) if sys.stdout.isatty() else lines)


def _compare(
    reference: Path,
    hypotheses: list[Path],
    words: WordOptions,
    files: FileOptions,
    shown: ReportOptions,
    pairs: PairOptions | None,
) -> "Comparison[Any]":
    from afterword.scoring.comparison import compare_scores
    from afterword.scoring.files import score_each

    check_report(shown.report, [reference, *hypotheses, words.keywords, files.uem])
    chosen, columns = scoring_options(words, shown, files, pairs), (words.columns, files.hyp_columns)
    scores = score_each(reference, hypotheses, chosen, *map(options.column_names, columns))
    return compare_scores(scores, chosen.gain)
