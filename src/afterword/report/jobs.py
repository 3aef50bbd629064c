"""What `adapt` and `rescore` did."""

import itertools
import shlex
from dataclasses import asdict
from typing import TYPE_CHECKING

from afterword.errors import counted, some
from afterword.report.blocks import Blocks
from afterword.report.comparisons import CHANGES_SHOWN, changes, comparison_in_full, difference
from afterword.report.confidences import confidence_in_short
from afterword.report.wording import percent
from afterword.scoring.results import headline

if TYPE_CHECKING:
    from afterword.adapt.results import Adaptation
    from afterword.fusion.weights import Weights
    from afterword.rescoring.job import Rescoring


def adaptation_in_full(result: "Adaptation") -> Blocks:
    yield from comparison_in_full(result)
    yield from over_beam(result)
    yield from changes(result.fixed, result.broken)
    yield from false_alarms(result)
    if result.calibration and (confidence := result.systems[-1].confidence):
        yield from confidence_in_short(confidence)
    yield from tuning(result)


def over_beam(result: "Adaptation") -> Blocks:
    if result.over_beam and (pair := result.over_beam.pairs[0]).difference:
        yield ""
        yield (
            f"unadapted is greedy decoding. Beam search alone gives {percent(headline(pair.scores[0]))}. "
            f"Against that the verdict is {pair.verdict}: {difference(pair)}."
        )


def false_alarms(result: "Adaptation") -> Blocks:
    if (alarms := result.false_alarms) and alarms.utterances:
        yield ""
        yield (
            f"Listed phrases written in the {counted(alarms.utterances, 'utterance')} where none was said: "
            f"{alarms.unadapted:,} unadapted, {alarms.adapted:,} adapted."
        )
        for phrase, times, ids in alarms.phrases[:CHANGES_SHOWN]:
            yield f"  {phrase}{f' (x{times})' * (times > 1)} in {some(ids, 3)}"


def tuning(result: "Adaptation") -> Blocks:
    yield ""
    yield (
        f"Tuned on {counted(result.tuning.utterances, 'other utterance')}, where errors went from "
        f"{result.tuning.unadapted_errors:,} to {result.tuning.adapted_errors:,}."
    )
    if result.weights:
        yield _weights(result.weights)
    if result.rescoring_weights:
        yield _weights(result.rescoring_weights, title="Second pass")
    if result.text_share is not None:
        yield f"The language model is {result.text_share:.0%} the text's, and the rest the given one's."
    yield from result.notes
    yield f"To use it: afterword transcribe AUDIO --model {shlex.quote(result.recipe)}"


def rescoring_in_full(result: "Rescoring") -> Blocks:
    if result.comparison:
        yield from comparison_in_full(result.comparison)
        yield ""
    yield from rescoring(result)


def rescoring(result: "Rescoring") -> Blocks:
    yield (
        f"Rescored {result.hypotheses:,} texts in {counted(result.utterances, 'list')}, "
        f"and changed the best of {result.changed:,}."
    )
    yield _weights(result.weights, result.scale)
    if result.tuning:
        before, after = result.tuning.systems
        oracle = f" (oracle {percent(before.oracle.wer)})" if before.oracle else ""
        yield (
            f"Tuned on {counted(before.utterances, 'list')}, "
            f"where WER went from {percent(before.wer)} to {percent(after.wer)}{oracle}."
        )
    elif any(asdict(result.weights).values()):
        yield "The weights were not tuned. --tune-on fits them to your system."
    elif not (result.changed or result.corrections):
        yield "To rescore, give --lm, --second-pass, --mbr or --correct-with."
    if result.corrections:
        yield (
            f"Corrections: {result.corrections.kept:,} kept of {result.corrections.proposed:,} proposed. "
            "A .jsonl output lists them all."
        )
        edits = (
            (each.id, edit)
            for each in result.transcripts
            if each.hypothesis
            for edit in each.hypothesis.corrections
            if edit.support
        )
        for name, edit in itertools.islice(edits, CHANGES_SHOWN):
            yield f"  {name}: {edit.old or '(nothing)'} -> {edit.new or '(nothing)'} ({edit.support})"


def _weights(weights: "Weights", scale: float = 1, title: str = "Weights") -> str:
    used = [
        f"{name} {value:.2f}" if abs(value) >= 0.05 else f"{name} {value:.2g}"
        for name, value in asdict(weights).items()
        if value
    ]
    return f"{title}: {', '.join(used) or 'all 0'}" + (f"; scale {scale:.3g}" if scale != 1 else "")
