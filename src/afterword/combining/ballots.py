"""A system's text as normalized units to vote on, each of which remembers how it was written."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from afterword.metrics.alignment import Words, unit_alignment
from afterword.records import Span
from afterword.text.english.number_words import NUMBER_WORDS
from afterword.text.normalizers import Tokenizer, built_in

_PLAIN = Tokenizer(built_in("basic"))
_NUMBER = re.compile(rf"-?[\d.,:/]*\d|[〇零一二两三四五六七八九十百千万億亿]|{'|'.join(NUMBER_WORDS)}")
_INSIDE_NUMBERS = ("point", "oh", "点")
_TAG = re.compile(r"(?!<unk>)(?:<\w+>|\[[\w ]+\])", re.IGNORECASE)


class Said(NamedTuple):
    """One system's version of an utterance."""

    text: str
    spans: Sequence[Span]


class Writing(NamedTuple):
    """Words that normalize together, such as "$5 million". Mostly it is one word and one unit."""

    spans: Sequence[Span]
    first: int  # of the ballot's units
    size: int


class Ballot(NamedTuple):
    said: Said
    units: list[str]
    writings: list[Writing]  # for each unit


def ballots_of(utterances: Sequence[Said], tokenizer: Tokenizer) -> list[Ballot]:
    texts = list({span.text for said in utterances for span in said.spans})
    alone = dict(zip(texts, tokenizer(texts), strict=True))
    # Scoring drops fillers and tags, but they stand for something that was heard, so they get a vote.
    dropped = [text for text in texts if not alone[text]]
    unscored = {
        text: units or _TAG.findall(text.lower())
        for text, units in zip(dropped, _PLAIN(dropped), strict=True)
    }
    wholes, ballots = tokenizer([" ".join([span.text for span in said.spans]) for said in utterances]), []
    for said, whole in zip(utterances, wholes, strict=True):
        ballots.append(ballot := Ballot(said, [], []))
        for spans, units in _groups(said.spans, whole, alone, unscored):
            ballot.writings.extend([Writing(spans, len(ballot.units), len(units))] * len(units))
            ballot.units.extend(units)
    return ballots


def _groups(
    spans: Sequence[Span], whole: Words, alone: Mapping[str, Words], unscored: Mapping[str, Words]
) -> Iterator[tuple[list[Span], list[str]]]:
    """A number is one unit, or pieces of 25, 30 and 40 could elect 5. Loose marks join a neighbour."""
    is_number = [bool(_NUMBER.fullmatch(unit)) for unit in whole]
    for i in range(1, len(whole) - 1):
        is_number[i] |= whole[i] in _INSIDE_NUMBERS and is_number[i - 1]
    held: list[Span] = []
    units: list[str] = []
    for (i, a), (j, b) in itertools.pairwise(_cuts([alone[span.text] for span in spans], whole)):
        if units and j - i == b - a == 1 and not is_number[a] and spans[i].text[0] != "<":  # the usual word
            yield held, units
            held, units = [spans[i]], [whole[a]]
            continue
        extra = [unit for span in spans[i:j] for unit in unscored.get(span.text, ())] if a == b else []
        goes_on = 0 < a < b and is_number[a - 1] and is_number[a] and units[-1].endswith(whole[a - 1])
        if units and (a < b or extra) and not goes_on:
            yield held, units
            held, units = [], []
        held += [span for span in spans[i:j] if span.text.lower() != "<unk>"]
        units += extra
        for k in range(a, b):
            if (k > a or goes_on) and is_number[k - 1] and is_number[k]:
                units[-1] += " " + whole[k]
            else:
                units.append(whole[k])
    if units:
        yield held, units


def _cuts(parts: Sequence[Words], whole: Words) -> list[tuple[int, int]]:
    """Return the gaps between spans that normalizing leaves, each with its place in `whole`."""
    known = list(itertools.chain.from_iterable(parts))
    starts = list(itertools.accumulate(map(len, parts), initial=0))
    if known == whole:
        return list(enumerate(starts))
    same = {i: j for kind, i, j in unit_alignment(known, whole).columns() if kind == "equal"}
    same |= {-1: -1, len(known): len(whole)}
    inner = [
        (k, same[i]) for k, i in enumerate(starts[:-1]) if k and i in same and same.get(i - 1) == same[i] - 1
    ]
    return [(0, 0), *inner, (len(parts), len(whole))]
