"""Which parts a result's page has, in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from afterword.errors import counted
from afterword.evaluation.results import Evaluation
from afterword.metrics.changes import changed_words
from afterword.metrics.corpus import Alignments
from afterword.report import comparisons, evaluations, scores
from afterword.report.blocks import Beside, Block, Blocks, Spread
from afterword.report.confidences import confidence_in_full
from afterword.report.wording import measure, over
from afterword.scoring.aligner import System
from afterword.scoring.comparison import Comparison
from afterword.scoring.references import References
from afterword.scoring.results import Score
from afterword.scoring.scorer import Scorer
from afterword.stats.interval import choose_clusters
from afterword.stats.resampling import resampled_ratios

_WORDS_SHOWN = 15
_SYSTEMS_IN_DETAIL = 6  # the first ones
_LADDER_WORDS = 300_000
_WIDER = 1.15


class Section(NamedTuple):
    title: str
    blocks: list[Block]
    parts: Sequence["Section"] = ()  # folded away


def filled(*sections: tuple[str, Iterable[Block]]) -> list[Section]:
    found = (Section(title, [block for block in blocks if block != ""]) for title, blocks in sections)
    return [each for each in found if each.blocks]


def comparison_sections(comparison: Comparison[Any], also_changed: Iterable[Block] = ()) -> list[Section]:
    return filled(("Systems" if comparison.pairs else "Score", _systems(comparison))) + _details(
        comparison, also_changed
    )


def evaluation_sections(result: Evaluation) -> list[Section]:
    sections = filled(
        ("Systems", evaluations.overview(result)),
        ("Differences", evaluations.differences(result)),
        ("Robustness", evaluations.robustness(result)),
        ("Noise and reverberation", evaluations.conditions(result)),
        ("Contamination", evaluations.contamination(result)),
    )
    if len(result.sets) == 1:
        return sections + _details(result.sets[0])
    return sections + [
        Section(each.name, [scores.systems_table(each.systems)], _details(each)) for each in result.sets
    ]


def _systems(comparison: Comparison[Any]) -> Blocks:
    systems, pairs = comparison.systems, comparison.pairs
    yield scores.systems_table(systems)
    if not pairs:
        yield from scores.breakdown(systems[0])
    yield from scores.basis(systems)
    if pairs:
        yield comparisons.pair_table(pairs, sizing=False)
    if len(pairs) == 1:
        yield from comparisons.pair_in_detail(pairs[0])
    elif pairs:
        yield f"Differences are in points, and intervals are over {over(pairs[0].interval)}."
        yield from comparisons.holm_note(pairs)


def _details(comparison: Comparison[Any], also_changed: Iterable[Block] = ()) -> list[Section]:
    words = [each for each in comparison.systems if isinstance(each, Score)]
    return filled(
        ("Uncertainty", _uncertainty(comparison)),
        ("Groups", _groups(comparison, words)),
        ("Entities", _entities(words) if words else ()),
        ("Normalization", _ladder(words) if words else ()),
        ("Fixed and broken", [*_beside(_changes(words[:_SYSTEMS_IN_DETAIL])), *also_changed]),
        ("Confusions", _each(words, lambda score: scores.confusions(score, _WORDS_SHOWN))),
        ("Confidence", _each(words, lambda score: score.confidence and confidence_in_full(score.confidence))),
    )


def _each(systems: Sequence[Score], show: Callable[[Any], Iterable[Block] | None]) -> Blocks:
    named = ((str(each.name) if len(systems) > 1 else "", each) for each in systems[:_SYSTEMS_IN_DETAIL])
    return _beside((name, show(score) or ()) for name, score in named)


def _beside(columns: Iterable[tuple[str, Iterable[Block]]]) -> Blocks:
    if shown := filled(*columns):
        yield Beside([(each.title, each.blocks) for each in shown])


def _groups(comparison: Comparison[Any], words: Sequence[Score]) -> Blocks:
    if comparison.pairs and words:
        yield from scores.groups_side_by_side(words)
        if tables := list(comparisons.pairs_by_group(comparison)):
            yield from tables
            yield comparisons.GROUPS_NOTE
    else:
        yield from _each(comparison.systems, scores.groups)


def _uncertainty(comparison: Comparison[Any]) -> Blocks:
    """Of two systems or more, the difference of the two best."""
    a, *others = sorted(comparison.systems, key=lambda each: each.tally.rate)[:2]
    tops, bottoms, clusters = a.tally
    label, line = measure(a), None
    if others:
        pair = next(each for each in comparison.pairs if {each.a, each.b} == {a.name, others[0].name})
        old, new = (a, others[0]) if pair.a == a.name else (others[0], a)
        tops = pair.difference * bottoms + (new.tally.residuals - old.tally.residuals) * bottoms.sum()
        label, line = f"{label} of {pair.b} minus that of {pair.a}, points", 0
    if clusters.size < 2:
        return
    piece = "utterance" if isinstance(a, Score) and a.utterances == len(tops) else "segment"
    drawn = [(f"Drawing {over(a.interval)}", resampled_ratios(tops, bottoms, clusters))]
    if clusters.size < len(tops):
        by_piece = resampled_ratios(tops, bottoms, choose_clusters(None, None, len(tops)))
        drawn.append((f"Drawing {counted(len(tops), piece)}", by_piece))
    spreads = [float(ratios.std()) for _, ratios in drawn]
    if min(spreads) < 1e-12:
        return
    yield "The test set was drawn again 2,000 times, to see how far the result moves by chance."
    yield Spread(label, [(name, ratios.tolist()) for name, ratios in drawn], line)
    if len(drawn) > 1:
        ratio, kind = spreads[0] / spreads[1], clusters.kind
        why = f"These {kind} differ" if ratio > _WIDER else f"Other {kind} could differ more than these"
        yield (
            f"Over {kind} it spreads {ratio:.1f} times as wide as over {piece}s. "
            f"{why}, so the intervals here are over {kind}."
        )


def _ladder(systems: Sequence[Score]) -> Blocks:
    """Each rung is a whole alignment, so a large set is sampled unless the ladder was asked for."""
    ladders, bases = [each.ladder for each in systems], [each.basis for each in systems if each.basis]
    intro = "The score after each step of the normalizer shows what is only a way of writing."
    if not ladders[0] and len(bases) == len(systems) and (aligned := systems[0].aligned):
        references, outputs = bases[0].references, [each.system for each in bases]
        if systems[0].metric == "wer":
            order = np.random.default_rng(0).permutation(len(aligned))
            before = aligned.lengths[order].cumsum() - aligned.lengths[order]
            rows = order[before * len(systems) < _LADDER_WORDS].tolist()
            if len(rows) < len(aligned):
                intro += (
                    f" This is a sample of {counted(len(rows), 'utterance')}, so it does not end at the "
                    "rates above. --ladder uses them all."
                )
            texts = [references.texts[u] for u in rows]
            references = References(texts, languages=references.languages, nist=references.nist)
            outputs = [System([each.texts[u] for u in rows], nist=each.nist) for each in outputs]
        options = replace(bases[0].options, ladder=True, keywords=(), entities={})
        ladders = list(map(Scorer(references, options).ladder, outputs))
    if len(ladders[0]) > 1:
        yield intro
        yield from scores.ladder(systems, ladders)


def _entities(systems: Sequence[Score]) -> Blocks:
    if systems[0].entities:
        yield "Recall: the share of each type that came out right."
        yield from scores.entities(systems)


def _changes(systems: Sequence[Score]) -> Iterator[tuple[str, Blocks]]:
    for score in systems[1:]:
        old, new = systems[0].aligned, score.aligned
        if old and new and systems[0].ids == score.ids:
            yield f"From {systems[0].name} to {score.name}", _changed(old, new)


def _changed(old: Alignments, new: Alignments) -> Blocks:
    fixed, broken = changed_words(old, new)
    if fixed or broken:
        change = new.counts.sum(1) - old.counts.sum(1)
        fell, rose = (
            f"by {abs(int(change[side].sum())):,} in {counted(int(side.sum()), 'utterance')}"
            for side in (change < 0, change > 0)
        )
        yield f"Errors fell {fell}, and rose {rose}."
        yield "The table counts places, so a run of extra words adds one at most."
        yield from comparisons.changes(fixed, broken, _WORDS_SHOWN)
