"""Comparisons and adaptations, drawn for people."""

import itertools
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from afterword.cli.confidences import summarize_confidence
from afterword.cli.figures import figures_of, headline, show_basis, show_entities, show_ladder, show_worst
from afterword.cli.scoring_options import ReportOptions
from afterword.cli.terminal import say
from afterword.cli.wording import bounds, described, level, measure, over, p_value, percent, show_table
from afterword.errors import counted, some
from afterword.metrics.changes import WordChange
from afterword.scoring.comparison import Comparison, Pair
from afterword.scoring.results import Score, rate

if TYPE_CHECKING:
    from afterword.adapt.job import Adaptation
    from afterword.fusion.weights import Weights

_CHANGES_SHOWN = 10
_PAIRS_IN_WORDS = 3
_VERDICTS = {
    "better": ("is better than", "bold green"),
    "worse": ("is worse than", "bold red"),
    "undecided": ("cannot be told apart from", "bold yellow"),
}


def show_comparison(comparison: Comparison[Any], report: ReportOptions) -> None:
    first, systems = comparison.systems[0], comparison.systems
    figures = [figures_of(score) for score in systems]
    names = list(dict.fromkeys(name for each in figures for name in each))
    show_table(
        ["System", measure(first), level(first.interval), *names],
        (
            [
                score.name,
                percent(headline(score)),
                bounds(score.interval),
                *(own.get(name, "") for name in names),
            ]
            for score, own in zip(systems, figures, strict=True)
        ),
    )
    show_basis(systems)
    if len(comparison.pairs) > _PAIRS_IN_WORDS:
        _show_pair_table(comparison.pairs)
    for pair in comparison.pairs if len(comparison.pairs) <= _PAIRS_IN_WORDS else ():
        _show_pair(pair)
    if len(comparison.pairs) > 1:
        say(f"\nIntervals and p-values have Holm's correction for {len(comparison.pairs)} pairs.")
    for pair in comparison.pairs[: len(systems) - 1]:
        _show_pair_by_group(pair)
    if isinstance(first, Score):
        show_entities(systems)
        show_ladder(systems)
        show_worst(systems, report)


def show_adaptation(result: "Adaptation", report: ReportOptions) -> None:
    show_comparison(result, report)
    if result.over_beam and (pair := result.over_beam.pairs[0]).difference:
        say(
            f"\nunadapted is greedy decoding. Beam search alone gives {percent(headline(pair.scores[0]))}. "
            f"Against that the verdict is {pair.verdict}: {_difference(pair)}."
        )
    if result.fixed or result.broken:
        say("")
        totals = [sum(change.times for change in side) for side in (result.fixed, result.broken)]
        sides = _changes(result.fixed, fixed=True), _changes(result.broken, fixed=False)
        show_table(
            [f"Fixed ({totals[0]:,})", f"Broken ({totals[1]:,})"],
            itertools.zip_longest(*sides, fillvalue=""),
            2,
        )
    if (alarms := result.false_alarms) and alarms.utterances:
        say(
            f"\nListed phrases written in the {counted(alarms.utterances, 'utterance')} where none was said: "
            f"{alarms.unadapted:,} unadapted, {alarms.adapted:,} adapted."
        )
        for phrase, times, ids in alarms.phrases[:_CHANGES_SHOWN]:
            say(f"  {phrase}{f' (x{times})' * (times > 1)} in {some(ids, 3)}")
    if result.calibration and (confidence := result.systems[-1].confidence):
        summarize_confidence(confidence)
    tuning = result.tuning
    say(
        f"\nTuned on {counted(tuning.utterances, 'other utterance')}, where errors went from "
        f"{tuning.unadapted_errors:,} to {tuning.adapted_errors:,}."
    )
    if result.weights:
        show_weights(result.weights)
    if result.rescoring_weights:
        show_weights(result.rescoring_weights, title="Second pass")
    if result.text_share is not None:
        say(f"The language model is {result.text_share:.0%} the text's, and the rest the given one's.")
    for note in result.notes:
        say(note)
    say(f"To use it: afterword transcribe AUDIO --model {shlex.quote(result.recipe)}")


def show_weights(weights: "Weights", scale: float = 1, title: str = "Weights") -> None:
    used = [
        f"{name} {value:.2f}" if abs(value) >= 0.05 else f"{name} {value:.2g}"
        for name, value in asdict(weights).items()
        if value
    ]
    say(f"{title}: {', '.join(used) or 'all 0'}" + (f"; scale {scale:.3g}" if scale != 1 else ""))


def _show_pair(pair: Pair) -> None:
    relation, style = _VERDICTS[pair.verdict]
    change = "as many errors"
    if pair.difference:
        share = f"{rate(abs(pair.difference), before):.1%} " if (before := headline(pair.scores[0])) else ""
        change = f"{share}{'fewer' if pair.difference < 0 else 'more'} errors"
    say(f"\nVerdict: {pair.verdict}. {pair.b} {relation} {pair.a}, with {change}.", style)
    say(f"Difference {_difference(pair)}.")
    if pair.note:
        say(pair.note)
    if (test := pair.mapsswe) and test.standard_deviation > 0:
        say(
            f"For these speakers only, MAPSSWE gives z = {test.z:.2f} "
            f"over {counted(test.segments, 'segment')}, {p_value(test.p_value)}."
        )
    if (size := pair.sample_size) and (pair.verdict == "undecided" or size.gain != abs(pair.difference)):
        say(
            f"A true gain of {100 * size.gain:.2f} points needs about {size.needed:,} {size.of} "
            f"to show, at {size.power:.0%} power."
        )


def _difference(pair: Pair) -> str:
    return f"{pair.difference * 100:+.2f} points ({described(pair.interval, '+')}, {p_value(pair.p_value)})"


def _pair_cells(pair: Pair) -> list[str]:
    return [
        f"{pair.difference * 100:+.2f}",
        bounds(pair.interval, "+"),
        p_value(pair.p_value).lstrip("p ="),
        pair.verdict,
    ]


def _show_pair_table(pairs: Sequence[Pair]) -> None:
    say("")
    rows = (
        [pair.b, pair.a, *_pair_cells(pair), pair.sample_size.needed if pair.sample_size else ""]
        for pair in pairs
    )
    needed = f"{pairs[0].interval.resampled.title()} needed"
    show_table(["System", "Against", "Difference", "Interval", "p", "Verdict", needed], rows, 2)


def _show_pair_by_group(pair: Pair) -> None:
    for column, values in pair.groups.items():
        say("")
        rows = (
            [
                value,
                *(percent(headline(score)) for score in each.scores),
                over(each.interval),
                *_pair_cells(each),
            ]
            for value, each in values.items()
        )
        show_table([column, pair.a, pair.b, "Over", "Difference", "Interval", "p", "Verdict"], rows)
        say("Intervals and p-values have Holm's correction for the number of groups.")


def _changes(changes: Sequence[WordChange], *, fixed: bool) -> list[str]:
    lines = []
    for word, wrong, times in changes[:_CHANGES_SHOWN]:
        before, after = (text or "(nothing)" for text in ((wrong, word) if fixed else (word, wrong)))
        lines.append(f"{before} -> {after}" + (f" (x{times})" if times > 1 else ""))
    if rest := sum(change.times for change in changes[_CHANGES_SHOWN:]):
        lines.append(f"and {rest:,} more")
    return lines
