"""One system's score, and what several have in common."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

from afterword.errors import counted
from afterword.report.blocks import Blocks, Mark, Strong, Table
from afterword.report.confidences import confidence_in_full
from afterword.report.wording import bounds, described, level, measure, over, p_value, percent, unit
from afterword.scoring.results import DiarizationScore, Rated, Rung, Score, headline

_CONFUSIONS_SHOWN = 5


def score_in_full(score: Score | DiarizationScore, top: int | None) -> Blocks:
    """`top` is how many confusions to show; 0 is all."""
    yield Strong(f"{measure(score)} {percent(headline(score))} ({described(score.interval)})")
    yield from breakdown(score)
    yield from basis([score])
    yield from groups(score)
    if isinstance(score, Score):
        if score.confidence:
            yield from confidence_in_full(score.confidence)
        yield from entities([score])
        yield from ladder([score], [score.ladder])
        yield from confusions(score, _CONFUSIONS_SHOWN if top is None else top or sys.maxsize)


def mark(score: Rated, system: int = 0) -> Mark:
    return Mark(headline(score), score.interval, system)


def systems_table(systems: Sequence[Score | DiarizationScore]) -> Table:
    figures = list(map(figures_of, systems))
    names = list(dict.fromkeys(name for each in figures for name in each))
    return Table(
        ["System", measure(systems[0]), level(systems[0].interval), *names],
        [
            [
                score.name or "",
                percent(headline(score)),
                bounds(score.interval),
                *(own.get(n, "") for n in names),
            ]
            for score, own in zip(systems, figures, strict=True)
        ],
        marks=list(map(mark, systems, itertools.count())),
    )


def figures_of(score: Score | DiarizationScore) -> dict[str, object]:
    if isinstance(score, DiarizationScore):
        rates = {
            "Missed": score.missed,
            "False alarm": score.false_alarm,
            "Confusion": score.confusion,
            "JER": score.jer,
        }
        return {name: percent(value) for name, value in rates.items()}
    figures: dict[str, object] = {"Errors": score.errors, "Sub": score.substitutions}
    figures |= {"Del": score.deletions, "Ins": score.insertions}
    if score.keywords:
        figures |= {"B-WER": percent(score.keywords.b_wer), "U-WER": percent(score.keywords.u_wer)}
    if score.oracle:
        figures["Oracle"] = percent(score.oracle.wer)
    if score.confidence and score.confidence.nce is not None:
        figures["NCE"] = f"{score.confidence.nce:.3f}"
    return figures


def breakdown(score: Score | DiarizationScore) -> Blocks:
    if isinstance(score, DiarizationScore):
        parts = map(percent, (score.missed, score.false_alarm, score.confusion, score.jer))
        yield "Missed {}, false alarm {}, confusion {}. JER {}.".format(*parts)
        return
    yield (
        f"{counted(score.errors, 'error')}: {score.substitutions:,} substituted, "
        f"{score.deletions:,} deleted, {score.insertions:,} inserted. "
        f"SER {percent(score.ser)}, MER {percent(score.mer)}, WIL {percent(score.wil)}."
    )
    if listed := score.keywords:
        yield (
            f"B-WER {percent(listed.b_wer)} on {counted(listed.reference_words, 'listed word')}, "
            f"U-WER {percent(listed.u_wer)} on the rest. "
            f"Precision {percent(listed.precision)}, recall {percent(listed.recall)}."
        )
    if oracle := score.oracle:
        yield (
            f"Oracle {measure(score)} {percent(oracle.wer)} ({counted(oracle.errors, 'error')}), "
            f"from lists of up to {oracle.depth:,}."
        )
    if timing := score.timing:
        yield (
            f"Correct words start {1000 * timing.start_error:,.0f} ms and end "
            f"{1000 * timing.end_error:,.0f} ms off on average; {timing.within_tolerance:.1%} of boundaries "
            f"are within {1000 * timing.tolerance:.0f} ms."
        )


def basis(scores: Sequence[Score | DiarizationScore]) -> Blocks:
    first = scores[0]
    if isinstance(first, DiarizationScore):
        yield (
            f"{first.speech_seconds:,.0f} s of speech in {counted(first.recordings, 'recording')}; collar: "
            f"{first.collar:g} s each side; overlap {'skipped' if first.skip_overlap else 'scored'}."
        )
    else:
        size = f"{counted(first.reference_words, unit(first))} in {counted(first.utterances, 'utterance')}"
        costs = "" if first.costs == "unit" else f"; costs: {first.costs}"
        yield f"{size}; normalizer: {first.normalizer}{costs}."
    yield from dict.fromkeys(note for score in scores for note in score.notes)


def groups(score: Score | DiarizationScore) -> Blocks:
    for column, values in score.groups.items():
        yield ""
        each_group: list[Any] = list(values.values())
        if isinstance(score, DiarizationScore):
            headings = [column, "DER", *figures_of(score)]
            rows = [[each.name, percent(each.der), *figures_of(each).values()] for each in each_group]
        else:
            headings = [column, *_group_headings(score), *figures_of(each_group[0])]
            rows = [[each.name, *_group_cells(each), *figures_of(each).values()] for each in each_group]
        yield Table(headings, rows, 1, list(map(mark, each_group)), headline(score))
        yield from _gap(score, column, "Widest gap")


def groups_side_by_side(systems: Sequence[Score]) -> Blocks:
    """Each system's rate in each group."""
    for column, values in systems[0].groups.items():
        yield ""
        cells = [(value, i, s.groups[column][value]) for value in values for i, s in enumerate(systems)]
        yield Table(
            [column, "System", *_group_headings(systems[0])],
            [["" if i else value, systems[i].name, *_group_cells(group)] for value, i, group in cells],
            2,
            [mark(group, i) for _, i, group in cells],
        )
        for score in systems:
            yield from _gap(score, column, f"Widest gap for {score.name}")


def _group_headings(score: Score) -> list[str]:
    return [measure(score), level(score.interval), "Over", f"{unit(score).title()}s"]


def _group_cells(group: Score) -> list[object]:
    return [percent(group.wer), bounds(group.interval), over(group.interval), group.reference_words]


def _gap(score: Score | DiarizationScore, column: str, title: str) -> Blocks:
    if isinstance(score, Score) and (gap := score.gaps.get(column)):
        yield (
            f"{title}: {gap.worst} is {100 * gap.difference:.2f} points above {gap.best} "
            f"({described(gap.interval, '+')}, {p_value(gap.p_value)})."
        )


def entities(scores: Sequence[Score]) -> Blocks:
    if kinds := scores[0].entities:
        yield ""
        yield Table(
            ["Entity", "Count", *(["Recall"] if len(scores) == 1 else [str(score.name) for score in scores])],
            [
                [
                    kind,
                    first.occurrences,
                    *(percent(s.entities[kind].recall if kind in s.entities else None) for s in scores),
                ]
                for kind, first in kinds.items()
            ],
        )


def ladder(scores: Sequence[Score], ladders: Sequence[Sequence[Rung]]) -> Blocks:
    if ladders[0]:
        yield ""
        names = [measure(scores[0]), "Errors"] if len(scores) == 1 else [str(score.name) for score in scores]
        steps = list(zip(*ladders, strict=True))
        rows = [
            [
                rungs[0].step,
                *(percent(each.wer) for each in rungs),
                *[rungs[0].errors] * (len(rungs) == 1),
                rungs[0].reference_words,
            ]
            for rungs in steps
        ]
        marks = [Mark(rungs[0].wer, None) for rungs in steps if len(rungs) == 1]
        yield Table(["After step", *names, "N"], rows, 1, marks)


def confusions(score: Score, most: int) -> Blocks:
    if score.errors and (top := score.top_confusions(most)):
        yield ""
        columns = (
            [f"{' -> '.join(filter(None, each[:2]))} ({each.times:,})" for each in kind] for kind in top
        )
        yield Table(
            ["Substituted", "Deleted", "Inserted"], list(itertools.zip_longest(*columns, fillvalue="")), 3
        )
