"""Listed phrases that a system wrote and nobody said."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from afterword.metrics.keywords import Keywords
from afterword.text.normalizers import Tokenizer


class Listed:
    """The phrases for all utterances, and each one's `own`. Its methods take normalized lines."""

    def __init__(self, tokenizer: Tokenizer, shared: Sequence[str], own: Sequence[Sequence[str]]) -> None:
        texts = list({*shared, *(text for each in own for text in each)})
        words = dict(zip(texts, tokenizer(texts), strict=True))
        self._shared, *self._own = (Keywords(map(words.__getitem__, each)) for each in (shared, *own))
        self._any = bool(texts)

    def __bool__(self) -> bool:
        return self._any

    def within(self, utterance: int, line: str) -> Counter[str]:
        words, lists = line.split(), (self._shared, *self._own[utterance : utterance + 1])
        spans = {span for each in lists for span in each.spans(words)}
        return Counter(" ".join(words[span.start : span.stop]) for span in spans)

    def unspoken(self, utterance: int, reference: str, hypothesis: str) -> Counter[str]:
        written = self.within(utterance, hypothesis)
        return written and written - self.within(utterance, reference)


class Inserted(NamedTuple):
    phrase: str
    times: int
    ids: tuple[str, ...]


@dataclass(frozen=True)
class FalseAlarms:
    """Listed phrases written in the utterances that hold none."""

    utterances: int
    unadapted: int
    adapted: int
    phrases: tuple[Inserted, ...]  # by the adapted system, commonest first


def false_alarms(
    listed: Listed, ids: Sequence[str], references: Sequence[str], before: Sequence[str], after: Sequence[str]
) -> FalseAlarms:
    clear = [i for i, line in enumerate(references) if not listed.within(i, line)]
    places: dict[str, list[str]] = {}
    for i in clear:
        for phrase in sorted(listed.within(i, after[i]).elements()):
            places.setdefault(phrase, []).append(ids[i])
    inserted = [Inserted(phrase, len(each), tuple(dict.fromkeys(each))) for phrase, each in places.items()]
    return FalseAlarms(
        len(clear),
        sum(listed.within(i, before[i]).total() for i in clear),
        sum(each.times for each in inserted),
        tuple(sorted(inserted, key=lambda each: -each.times)),
    )
