"""From the sets' results to figures over all of them, and to one table for spreadsheets."""

import csv
import io
import itertools
import statistics
from collections.abc import Iterator, Mapping, Sequence

from afterword.evaluation.results import Robustness, SetResult, SystemResult
from afterword.evaluation.sets import CLEAN, Heard
from afterword.formats.cells import as_text_cell
from afterword.scoring.comparison import Comparison, as_pairs
from afterword.scoring.results import Score, rate, to_json
from afterword.stats.across_sets import effective_robustness, judge_averages, macro_average
from afterword.stats.paired import Tally

_HEADINGS = "system set condition column group wer low high errors reference_words utterances rtfx"


def summarize(
    sets: Sequence[SetResult], runs: Mapping[str, Sequence[Heard]], inside: int | None, gain: float | None
) -> Comparison[SystemResult]:
    """`runs` has each system's, without noise. `inside` is the set that is in distribution."""
    tallies = [[each.systems[i].tally for each in sets] for i in range(len(runs))]
    systems = []
    for i, (name, heard) in enumerate(runs.items()):
        wer, (interval, _, error) = macro_average(tallies[i])
        if len(sets) == 1:
            interval, error = sets[0].systems[i].interval, sets[0].systems[i].standard_error
        speed = rate(sum(run.seconds for run in heard), sum(run.computing for run in heard))
        hardware = tuple(sorted({each for run in heard for each in run.hardware}))
        robustness = None if inside is None else _robustness(tallies[0], tallies[i], inside)
        systems.append(SystemResult(name, wer, interval, error, speed, hardware, robustness))
    if len(sets) == 1:
        return Comparison(tuple(systems), sets[0].pairs)
    couples = list(itertools.combinations(systems, 2))
    judged = judge_averages(list(itertools.combinations(tallies, 2)))
    return Comparison(tuple(systems), tuple(as_pairs(judged, couples, couples, gain)))


def _robustness(baseline: list[Tally], system: list[Tally], inside: int) -> Robustness:
    theirs, ours = ([each[inside], *each[:inside], *each[inside + 1 :]] for each in (baseline, system))
    rates = ours[0].rate, statistics.fmean(each.rate for each in ours[1:])
    if system is baseline or not (found := effective_robustness(theirs, ours)):
        return Robustness(*rates)
    expected, effective, estimate = found
    return Robustness(*rates, expected, effective, estimate.interval)


def as_csv(sets: Sequence[SetResult]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_HEADINGS.split())
    for labels, score, speed in _rows(sets):
        figures = score.wer, score.interval.low, score.interval.high, score.errors, score.reference_words
        writer.writerow([*map(as_text_cell, labels), *to_json([*figures, score.utterances, speed])])
    return text.getvalue()


def _rows(sets: Sequence[SetResult]) -> Iterator[tuple[list[str], Score, float | None]]:
    for each in sets:
        for score in each.systems:
            name = str(score.name)
            yield [name, each.name, CLEAN, "", ""], score, each.rtfx[name]
            for column, groups in score.groups.items():
                for value, group in groups.items():
                    yield [name, each.name, CLEAN, column, value], group, None
        for condition in each.conditions:
            for score in condition.systems:
                yield [str(score.name), each.name, condition.name, "", ""], score, None
