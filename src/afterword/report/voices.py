"""The voice tools' results, in words and tables."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from afterword.errors import counted
from afterword.report import wording
from afterword.report.blocks import Blocks, Strong, Table
from afterword.report.wording import percent
from afterword.stats.interval import Interval

if TYPE_CHECKING:
    from afterword.voice.language import Language
    from afterword.voice.listening.analysis import ListeningResult
    from afterword.voice.speakers import Identification
    from afterword.voice.trials import TrialScore
    from afterword.voice.wake.measuring import WakeScore


def trials_in_full(score: "TrialScore") -> Blocks:
    yield Strong(
        f"EER {percent(score.eer)}" + (f" ({wording.described(score.interval)})" if score.interval else "")
    )
    yield f"minDCF {score.min_dcf:.3f}, with a target prior of {score.target_prior:g}"
    yield f"{score.model} on {score.targets:,} trials of one speaker and {score.nontargets:,} of two"
    yield ""
    rows = [
        (f"{each.threshold:.4f}", percent(each.false_accept), percent(each.false_reject))
        for each in score.points
    ]
    yield Table(("Threshold", "False accepts", "False rejects"), rows, 0)


def identified(results: Sequence["Identification"]) -> Iterator[str]:
    from afterword.voice.prints import UNKNOWN

    labelled = [each for each in results if each.expected and not each.error]
    if known := [each for each in labelled if each.expected != UNKNOWN]:
        right, nearest = (
            sum(getattr(each, name) == each.expected for each in known) for name in ("speaker", "nearest")
        )
        yield f"Enrolled speakers: {_share(right, len(known))} named right."
        yield f"Counting the nearest name for unknown: {_share(nearest, len(known))}."
    if strangers := [each for each in labelled if each.expected == UNKNOWN]:
        named = sum(each.speaker != UNKNOWN for each in strangers)
        yield f"Strangers: {_share(named, len(strangers))} given a name."


def languages_found(results: Sequence["Language"]) -> Iterator[str]:
    if labelled := [each for each in results if each.expected and not each.error]:
        right = sum(each.language == each.expected for each in labelled)
        yield f"{_share(right, len(labelled))} agree with the language column."


def wake_in_full(score: "WakeScore") -> Blocks:
    yield Strong(f"{score.phrase!r} at threshold {score.threshold:g}")
    if score.sayings:
        low, high = score.missed_interval
        yield f"Missed: {_share(score.misses, score.sayings)}, 95% interval {low:.1%} to {high:.1%}"
    if score.hours:
        rate, (low, high) = score.false_alarms_per_hour, score.false_alarm_interval
        found = f"{score.false_alarms:,} in {score.hours:.2f} h ({rate:.2f} an hour)"
        yield f"False alarms: {found}, 95% interval {low:.2f} to {high:.2f}"
    if not (score.sayings and score.hours):
        yield (
            "All of the audio has the phrase. Add --negatives."
            if score.sayings
            else "None of the audio has the phrase."
        )
    yield ""
    rows = [
        (f"{threshold:g}", misses, percent(missed), alarms, "n/a" if math.isnan(rate) else f"{rate:.2f}")
        for threshold, misses, missed, alarms, rate in score.points
    ]
    yield Table(("Threshold", "Misses", "Missed", "False alarms", "An hour"), rows, 0)


def listening_in_full(result: "ListeningResult") -> Blocks:
    mos = result.test == "mos"
    if mos:
        opinions = [
            (each.name, f"{each.mos:.2f}", _bounds(each.interval, ".2f"), each.ratings)
            for each in result.systems
        ]
        yield Table(("System", "MOS", "95% interval", "Ratings"), opinions)
        yield ""
    if result.pairs:
        form = "+.2f" if mos else "+.1%"
        rows = [
            (
                p.a,
                p.b,
                p.for_a,
                p.ties,
                p.for_b,
                format(p.difference, form),
                _bounds(p.interval, form),
                wording.p_value(p.p_value),
            )
            for p in result.pairs
        ]
        yield Table(("A", "B", "For A", "Ties", "For B", "B minus A", "Interval", ""), rows, 2)
        yield ""
    for pair in result.pairs:
        if pair.verdict == "undecided":
            yield Strong(f"Undecided between {pair.a} and {pair.b}.", pair.verdict)
        else:
            yield Strong(f"{pair.b} is rated {pair.verdict} than {pair.a}.", pair.verdict)
    basis = f"{counted(result.ratings, 'rating')} by {counted(result.raters, 'rater')}"
    yield f"{basis}. Intervals are over raters, and hold for the test's {counted(result.items, 'item')}."
    yield from result.notes


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.1%})"


def _bounds(interval: Interval, form: str) -> str:
    return f"{interval.low:{form}} to {interval.high:{form}}" if interval.clusters > 1 else "unknown"
