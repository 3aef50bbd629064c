"""Writing out a vote's winners as their systems wrote them, with the first system's punctuation."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from afterword.combining.ballots import Writing
from afterword.combining.voting import Poll, Winner
from afterword.records import Span, Word
from afterword.text.prose import Style, ends_sentence, final_stop
from afterword.text.scripts import join_words


class _Piece(NamedTuple):
    winners: Sequence[Winner]
    spans: Sequence[Span]
    voter: int | None  # who wrote it so. With none, it is as the normalizer writes it


def spell(poll: Poll, weights: Sequence[float], styles: Sequence[Style]) -> tuple[str, list[Word]]:
    won, lead = [each for each in poll.winners(weights) if each.unit], poll.ballots[0]
    pieces, style = list(_pieces(poll, won)), styles[poll.systems[0]]
    # The first system's marks stay in their places, whichever words win there.
    stops = {
        place: final_stop(writing.spans[-1].text)
        for place, slot in enumerate(poll.slots)
        for votes in slot.votes.values()
        for k, j in votes
        if k == 0 and (writing := lead.writings[j]).first + writing.size - 1 == j
    }
    last_stop = stops.pop(max(stops)) if stops else ""
    ordinary = {span.text: span.text for span in lead.said.spans if span.text.islower()}
    is_timed = any(span.start is not None for ballot in poll.ballots for span in ballot.said.spans)
    words: list[Word] = []
    ends = [*(piece.winners[0].place for piece in pieces[1:]), len(poll.slots)]
    for piece, end in zip(pieces, ends, strict=False):
        source = None if piece.voter is None else styles[poll.systems[piece.voter]]
        texts = [span.text if piece.voter == 0 else style.adopt(span.text, source) for span in piece.spans]
        passed = [stops.get(place, "") for place in range(piece.winners[-1].place, end)]
        stop = last_stop if piece is pieces[-1] else next(filter(None, reversed(passed)), "")
        if style.punctuated and stop != (own := final_stop(texts[-1])):
            texts[-1] = texts[-1].removesuffix(own) + stop or own
        opens = ends_sentence(words[-1].word) if words else lead.said.text[:1].isupper()
        kept = piece.voter == 0 and _after_the_same_word(piece, words, poll)
        if not (style.lower or kept) and opens != _opened_a_sentence(piece, poll):
            texts[0] = (
                texts[0][:1].upper() + texts[0][1:] if opens else ordinary.get(texts[0].lower(), texts[0])
            )
        words += _timed(poll, piece, texts, is_timed)
    unchanged = [each.unit for each in won] == lead.units and len(words) == len(lead.said.spans)
    if unchanged:
        words = [word._replace(word=span.text) for word, span in zip(words, lead.said.spans, strict=True)]
    return lead.said.text if unchanged else join_words(word.word for word in words), _in_order(words)


def _after_the_same_word(piece: _Piece, words: Sequence[Word], poll: Poll) -> bool:
    at = dict(piece.winners[0].votes)[0]
    return bool(at and words and poll.ballots[0].writings[at - 1].spans[-1].text == words[-1].word)


def _opened_a_sentence(piece: _Piece, poll: Poll) -> bool:
    """Whether it did so in its own system's text, with a capital."""
    if piece.voter is None or not piece.spans[0].text[:1].isupper():
        return False
    at = dict(piece.winners[0].votes)[piece.voter]
    return at == 0 or ends_sentence(poll.ballots[piece.voter].writings[at - 1].spans[-1].text)


def _pieces(poll: Poll, won: Sequence[Winner]) -> Iterator[_Piece]:
    places = [dict(each.votes) for each in won]
    firsts = (poll.ballots[k].writings[j] for k, j in (min(each.votes) for each in won))
    alone = [writing if writing.size == 1 else None for writing in firsts]

    def fitting(at: int) -> Iterator[tuple[int, Writing]]:
        """Yield the writings whose units are just the winners from `at` on, the earliest system's first."""
        for k, j in sorted(places[at].items()):
            writing = poll.ballots[k].writings[j]
            if [each.get(k) for each in places[at : at + writing.size]] == [
                *range(j, j + writing.size)
            ] and j == writing.first:
                yield k, writing

    at = 0
    while at < len(won):
        if (plain := alone[at]) and (at + 1 == len(won) or alone[at + 1]):  # the usual word
            yield _Piece(won[at : at + 1], plain.spans, min(places[at]))
            at += 1
            continue
        # "can" must give way to "can't", which alone can write the "not".
        onward = (
            each for each in fitting(at) if at + each[1].size == len(won) or any(fitting(at + each[1].size))
        )
        if found := next(onward, None) or next(fitting(at), None):
            piece = _Piece(won[at : at + found[1].size], found[1].spans, found[0])
        else:
            piece = _Piece(won[at : at + 1], list(map(Span, won[at].unit.split())), None)
        yield piece
        at += len(piece.winners)


def _timed(poll: Poll, piece: _Piece, texts: Sequence[str], is_timed: bool) -> Iterator[Word]:
    share = round(min(each.share for each in piece.winners), 4)
    start, end = _time(poll, piece.winners[0]) if is_timed else (math.nan, math.nan)
    end = end if len(piece.winners) == 1 else _time(poll, piece.winners[-1])[1]
    step = (end - start) / len(texts)
    for n, (text, span) in enumerate(zip(texts, piece.spans, strict=True)):
        if span.start is not None and span.end is not None:
            yield Word(text, span.start, span.end, share)
        else:
            yield Word(text, start + n * step, start + (n + 1) * step, share)


def _time(poll: Poll, winner: Winner) -> tuple[float, float]:
    """Take the times of the first system that has any here, with this word if possible."""
    for votes in (winner.votes, *poll.slots[winner.place].votes.values()):
        for k, j in sorted(votes):
            spans, first, size = poll.ballots[k].writings[j]
            if (start := spans[0].start) is not None and (end := spans[-1].end) is not None:
                step = (end - start) / size
                return start + step * (j - first), start + step * (j - first + 1)
    return math.nan, math.nan


def _in_order(words: list[Word]) -> list[Word]:
    """Words that only untimed systems had go between their neighbours, and no word starts before the last."""
    if all(math.isnan(word.start) and math.isnan(word.end) for word in words):
        return words
    edges = np.array([word[1:3] for word in words], np.float64).reshape(-1)
    known = np.flatnonzero(~np.isnan(edges))
    starts, ends = np.interp(np.arange(len(edges)), known, edges[known]).reshape(-1, 2).T
    starts = np.maximum.accumulate(starts)
    times = zip(starts.round(3).tolist(), np.maximum(starts, ends).round(3).tolist(), strict=True)
    return [Word(word.word, *pair, word.confidence) for word, pair in zip(words, times, strict=True)]
