"""Putting a list in its new order, and giving the winner words with times and confidences."""

import itertools
import math
from collections.abc import Sequence

from afterword.confidence.lists import key_of, keys_of, safest, shares_of, slot_posteriors
from afterword.metrics.alignment import unit_alignment
from afterword.records import Evidence, Hypothesis, Scores, Word
from afterword.text.scripts import split_words


def choose(first_pass: Hypothesis, totals: Sequence[float], scale: float, mbr: bool) -> Hypothesis:
    """`totals` are in the list's order. Among equals, that order stays."""
    listed = first_pass.nbest
    order = sorted(range(len(listed)), key=totals.__getitem__, reverse=True)
    ranked = [
        Hypothesis(
            listed[i].text, listed[i].words, Scores(totals[i], *listed[i].scores[1:]), (), listed[i].evidence
        )
        for i in order
    ]
    texts, shares = [keys_of(each.text) for each in ranked], shares_of([totals[i] for i in order], scale)
    best = ranked.pop(safest(texts, shares) if mbr else 0)
    return with_words(best, first_pass, texts, shares)._replace(alternatives=tuple(ranked))


def with_words(
    best: Hypothesis, before: Hypothesis, texts: Sequence[Sequence[str]], shares: Sequence[float]
) -> Hypothesis:
    """A word without a probability of its own gets its posterior among `texts` as its confidence."""
    words: Sequence[Word]
    evidence: Sequence[Evidence]
    if best.words:
        words, evidence = best.words, best.evidence or [Evidence()] * len(best.words)
    else:
        words, evidence = _borrowed(split_words(best.text), before)
    posteriors = slot_posteriors([key_of(word.word) for word in words], texts, shares)
    marked, gathered = [], []
    for word, known, posterior in zip(words, evidence, posteriors, strict=True):
        raw = word.confidence if known.probability is None else known.probability
        raw = round(posterior, 4) if math.isnan(raw) else raw
        marked.append(Word(word.word, word.start, word.end, raw))
        gathered.append(Evidence(raw, known.entropy, known.posterior, posterior, known.lm))
    return Hypothesis(best.text, tuple(marked), best.scores, (), tuple(gathered))


def _borrowed(texts: Sequence[str], before: Hypothesis) -> tuple[Sequence[Word], Sequence[Evidence]]:
    """A file times its first text only. Another takes those times, and what else it can, by alignment."""
    old, known = before.words, before.evidence or [Evidence()] * len(before.words)
    if not old:
        return [Word(text, math.nan, math.nan, math.nan) for text in texts], [Evidence()] * len(texts)
    words: list[Word] = []
    evidence: list[Evidence] = []
    alignment = unit_alignment([key_of(word.word) for word in old], list(map(key_of, texts)))
    for same, run in itertools.groupby(alignment.columns(), lambda column: column.kind == "equal"):
        columns = list(run)
        if same:
            words += [old[i]._replace(word=texts[j]) for _, i, j in columns]
            evidence += [known[i] for _, i, _ in columns]
            continue
        replaced, at = [i for kind, i, _ in columns if kind != "insert"], columns[0].reference
        new = [texts[j] for kind, _, j in columns if kind != "delete"]
        if replaced:
            start, end = old[replaced[0]].start, old[replaced[-1]].end
        else:  # in the gap between its neighbours
            start = old[at - 1].end if at else old[0].start
            end = max(start, old[at].start) if at < len(old) else start
        edges = [round(start + (end - start) * k / max(1, len(new)), 3) for k in range(len(new) + 1)]
        words += map(Word, new, edges, edges[1:], itertools.repeat(math.nan))
        evidence += [Evidence(entropy=known[min(at, len(old) - 1)].entropy)] * len(new)
    return words, evidence
