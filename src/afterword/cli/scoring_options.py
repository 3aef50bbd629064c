"""The options of `score`, in the groups that `compare` and `adapt` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from afterword.cli import options

if TYPE_CHECKING:
    from afterword.scoring.options import ScoringOptions


def _flag(name: str, text: str) -> Any:
    return Option(name, help=text)


@dataclass(frozen=True)
class WordOptions:
    language: options.Language = None
    normalizer: options.Normalizer = None
    unit: Annotated[
        str | None,
        Option(help="word, char, or mixed: by character only in scripts without spaces.", metavar="NAME"),
    ] = None
    costs: Annotated[
        str, Option(help="unit, or sclite: 4 to substitute, 3 to delete or insert.", metavar="NAME")
    ] = "unit"
    merge_compounds: Annotated[bool, _flag("--merge-compounds", "Take 'data base' for 'database'.")] = False
    alternatives: Annotated[
        bool, _flag("--alternatives", "Read { a / b } and (uh) in any references, as in trn.")
    ] = False
    optional_words: Annotated[
        bool | None, Option(help="Whether (uh) may be left out. Default: yes, except with sclite's costs.")
    ] = None
    fragments: Annotated[
        bool, _flag("--fragments", "Let 'th-' match 'the', if the normalizer keeps hyphens.")
    ] = False
    keywords: Annotated[
        Path | None, Option(help="Words and phrases to score apart, as B-WER.", metavar="FILE")
    ] = None
    speaker_pattern: Annotated[
        str | None, Option(help="Finds the speaker in an id, such as '^([^-]+)-'.", metavar="REGEX")
    ] = None
    columns: options.Columns = None


@dataclass(frozen=True)
class FileOptions:
    hyp_columns: options.HypColumns = None
    metric: Annotated[
        str | None,
        Option(help="wer, cpwer, tcpwer, orcwer or der. Default: der for RTTM, else wer.", metavar="NAME"),
    ] = None
    collar: Annotated[
        float | None, Option(help="Slack on each side. Default: 0 for der, 5 for tcpwer.", metavar="SECONDS")
    ] = None
    whole_recordings: Annotated[bool, _flag("--whole-recordings", "Align each recording as one text.")] = (
        False
    )
    uem: Annotated[Path | None, Option(help="The stretches to score.", metavar="FILE")] = None
    skip_overlap: Annotated[bool, _flag("--skip-overlap", "Leave overlapping speech out of der.")] = False


@dataclass(frozen=True)
class ReportOptions:
    by: Annotated[
        list[str] | None, Option(help="Score each value of a column. May be repeated.", metavar="COLUMN")
    ] = None
    ladder: Annotated[bool, _flag("--ladder", "Show the score after each step of the normalizer.")] = False
    align: Annotated[bool, _flag("--align", "Show alignments, worst first.")] = False
    top: Annotated[
        int | None, Option(min=0, help="How many confusions and alignments to show; 0 is all.", metavar="N")
    ] = None
    fail_above: Annotated[
        float | None,
        Option(
            parser=options.parse_rate,
            help="Exit with 1 above this rate, such as 12% or 0.12.",
            metavar="RATE",
        ),
    ] = None
    report: options.Report = None
    as_json: options.AsJson = False


@dataclass(frozen=True)
class PairOptions:
    gain: Annotated[
        float | None,
        Option(
            parser=options.parse_rate,
            help="Say how many speakers a gain such as 0.5% would need.",
            metavar="RATE",
        ),
    ] = None
    fail_if_worse: Annotated[
        bool, _flag("--fail-if-worse", "Exit with 1 if a system is worse than the first.")
    ] = False


def scoring_options(
    words: WordOptions,
    report: ReportOptions,
    files: FileOptions | None = None,
    pairs: PairOptions | None = None,
) -> "ScoringOptions":
    from afterword.formats.phrase_file import read_keywords
    from afterword.scoring.options import ScoringOptions

    given = {
        name: value for group in (words, report, files, pairs) if group for name, value in vars(group).items()
    }
    given["keywords"], given["entities"] = read_keywords(words.keywords) if words.keywords else ((), {})
    given["by"] = [name.strip() for names in report.by or () for name in names.split(",")]
    return ScoringOptions(**{name: given[name] for name in given.keys() & ScoringOptions.__annotations__})
