"""Options that several commands share, so that they are named and explained once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

if TYPE_CHECKING:
    from afterword.stats.scoring import ScoringOptions

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON. Rates are fractions.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.", metavar="NAME")]
Lm = Annotated[Path | None, Option(help="An n-gram model, native or ARPA.", metavar="FILE")]
Order = Annotated[int, Option(help="The length of the longest n-grams.", metavar="N")]
PhraseFile = Annotated[
    Path | None,
    Option(help="Phrases to favour: one a line, or the columns phrase and weight.", metavar="FILE"),
]

Normalizer = Annotated[str, Option(help="none, lower or basic.", metavar="NAME")]
Unit = Annotated[
    str, Option(help="word, char, or mixed: by character only in scripts without spaces.", metavar="NAME")
]
KeywordFile = Annotated[
    Path | None, Option(help="Words and phrases to score apart, as B-WER.", metavar="FILE")
]
SpeakerPattern = Annotated[
    str | None, Option(help="Finds the speaker in an id, such as '^([^-]+)-'.", metavar="REGEX")
]
Columns = Annotated[
    str | None, Option(help="The columns of references without a header, such as id,text.", metavar="NAMES")
]
HypothesisColumns = Annotated[str | None, Option(help="The same for hypotheses.", metavar="NAMES")]


def column_names(names: str | None) -> list[str] | None:
    return None if names is None else [name.strip().lower() for name in names.split(",")]


def scoring_options(
    normalizer: str, unit: str, keywords: Path | None, pattern: str | None
) -> "ScoringOptions":
    from afterword.formats.phrase_file import read_phrases
    from afterword.stats.scoring import ScoringOptions

    listed = [phrase.text for phrase in read_phrases(keywords)] if keywords else []
    return ScoringOptions(normalizer, unit, listed, pattern)
