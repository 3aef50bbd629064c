"""Systems against each other."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from afterword.errors import counted
from afterword.metrics.changes import WordChange
from afterword.report.blocks import Blocks, Mark, Strong, Table
from afterword.report.scores import basis, entities, ladder, systems_table
from afterword.report.wording import bounds, described, measure, over, p_value, percent
from afterword.scoring.comparison import Comparison, Pair
from afterword.scoring.results import Rated, Score, headline, rate

CHANGES_SHOWN = 10
GROUPS_NOTE = "Intervals and p-values have Holm's correction for the number of groups."
PAIR_HEADINGS = ("Difference", "Interval", "p", "Verdict")

_PAIRS_IN_WORDS = 3
_RELATIONS = {"better": "is better than", "worse": "is worse than", "undecided": "cannot be told apart from"}


def comparison_in_full(comparison: Comparison[Any]) -> Blocks:
    systems = comparison.systems
    yield systems_table(systems)
    yield from basis(systems)
    yield from verdicts(comparison.pairs)
    for table in pairs_by_group(comparison):
        yield from ("", table, GROUPS_NOTE)
    if isinstance(systems[0], Score):
        yield from entities(systems)
        yield from ladder(systems, [each.ladder for each in systems])


def verdict_in_a_sentence(comparison: Comparison[Any], sets: int = 1) -> Strong:
    """Of several systems, say how the best one stands."""
    systems, scope = comparison.systems, f" on average over {sets} test sets" * (sets > 1)
    if len(systems) == 2:
        pair = comparison.pairs[0]
        old, new = (percent(headline(each)) for each in systems)
        relation = (
            f"{pair.b} {_RELATIONS[pair.verdict]} {pair.a}"
            if pair.verdict == "undecided"
            else _relation(pair)[:-1]
        )
        return Strong(f"{relation}: {new} against {old}{scope}.", pair.verdict)
    best: Rated = min(systems, key=headline)
    kind = measure(best)
    if len(systems) == 1:
        figure = f"{percent(headline(best))} ({described(best.interval)})"
        return Strong(f"The {kind} of {best.name or 'this system'}{scope} is {figure}.")
    rivals: dict[str, list[str]] = {"better": [], "undecided": []}
    for pair in comparison.pairs:
        if best.name in (pair.a, pair.b):
            side = "undecided" if pair.verdict == "undecided" else "better"
            rivals[side].append(pair.a if pair.b == best.name else pair.b)
    standing = ", but ".join(
        f"{_RELATIONS[side]} {_listed(names)}" for side, names in rivals.items() if names
    )
    text = f"{best.name} has the lowest {kind}{scope}, {percent(headline(best))}. It {standing}."
    return Strong(text, "undecided" if rivals["undecided"] else "better")


def verdicts(pairs: Sequence[Pair]) -> Blocks:
    if len(pairs) > _PAIRS_IN_WORDS:
        yield ""
        yield pair_table(pairs)
    for pair in pairs if len(pairs) <= _PAIRS_IN_WORDS else ():
        yield ""
        yield Strong(f"Verdict: {pair.verdict}. {_relation(pair)}", pair.verdict)
        yield from pair_in_detail(pair)
    yield from holm_note(pairs)


def holm_note(pairs: Sequence[Pair]) -> Blocks:
    if len(pairs) > 1:
        yield ""
        yield f"Intervals and p-values have Holm's correction for {len(pairs)} pairs."


def pair_in_detail(pair: Pair) -> Blocks:
    yield f"Difference {difference(pair)}."
    if pair.note:
        yield pair.note
    if (test := pair.mapsswe) and test.standard_deviation > 0:
        yield (
            f"For these speakers only, MAPSSWE gives z = {test.z:.2f} "
            f"over {counted(test.segments, 'segment')}, {p_value(test.p_value)}."
        )
    if (size := pair.sample_size) and (pair.verdict == "undecided" or size.gain != abs(pair.difference)):
        yield (
            f"A true gain of {100 * size.gain:.2f} points needs about {size.needed:,} {size.of} "
            f"to show, at {size.power:.0%} power."
        )


def difference(pair: Pair) -> str:
    return f"{pair.difference * 100:+.2f} points ({described(pair.interval, '+')}, {p_value(pair.p_value)})"


def pair_table(pairs: Sequence[Pair], sizing: bool = True) -> Table:
    rows = [
        [pair.b, pair.a, *pair_cells(pair), *[pair.sample_size.needed if pair.sample_size else ""] * sizing]
        for pair in pairs
    ]
    needed = [f"{pairs[0].interval.resampled.title()} needed"] * sizing
    return Table(["System", "Against", *PAIR_HEADINGS, *needed], rows, 2, list(map(pair_mark, pairs)), 0)


def pair_cells(pair: Pair) -> list[str]:
    return [
        f"{pair.difference * 100:+.2f}",
        bounds(pair.interval, "+"),
        p_value(pair.p_value).lstrip("p ="),
        pair.verdict,
    ]


def pair_mark(pair: Pair) -> Mark:
    return Mark(pair.difference, pair.interval, pair.verdict)


def pairs_by_group(comparison: Comparison[Any]) -> Iterator[Table]:
    """Each system against the first."""
    for pair in comparison.pairs[: len(comparison.systems) - 1]:
        for column, values in pair.groups.items():
            rows = [
                [value, *(percent(headline(s)) for s in each.scores), over(each.interval), *pair_cells(each)]
                for value, each in values.items()
            ]
            marks = list(map(pair_mark, values.values()))
            yield Table([column, pair.a, pair.b, "Over", *PAIR_HEADINGS], rows, 1, marks, 0)


def changes(fixed: Sequence[WordChange], broken: Sequence[WordChange], most: int = CHANGES_SHOWN) -> Blocks:
    if fixed or broken:
        yield ""
        totals = [sum(change.times for change in side) for side in (fixed, broken)]
        sides = _changes(fixed, most, fixed=True), _changes(broken, most, fixed=False)
        rows = list(itertools.zip_longest(*sides, fillvalue=""))
        yield Table([f"Fixed ({totals[0]:,})", f"Broken ({totals[1]:,})"], rows, 2)


def _relation(pair: Pair) -> str:
    change = "as many errors"
    if pair.difference:
        share = f"{rate(abs(pair.difference), before):.1%} " if (before := headline(pair.scores[0])) else ""
        change = f"{share}{'fewer' if pair.difference < 0 else 'more'} errors"
    return f"{pair.b} {_RELATIONS[pair.verdict]} {pair.a}, with {change}."


def _listed(names: Sequence[str]) -> str:
    if len(names) > _PAIRS_IN_WORDS + 1:
        return f"{len(names)} others"
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _changes(changes: Sequence[WordChange], most: int, *, fixed: bool) -> list[str]:
    lines = []
    for word, wrong, times in changes[:most]:
        before, after = (text or "(nothing)" for text in ((wrong, word) if fixed else (word, wrong)))
        lines.append(f"{before} -> {after}" + (f" (x{times})" if times > 1 else ""))
    if rest := sum(change.times for change in changes[most:]):
        lines.append(f"and {rest:,} more")
    return lines
