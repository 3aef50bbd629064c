"""What `finetune` did."""

import shlex
from typing import TYPE_CHECKING

from afterword.errors import counted
from afterword.report.blocks import Blocks, Strong, Table
from afterword.report.comparisons import changes, comparison_in_full, difference
from afterword.report.wording import level, over, p_value, percent

if TYPE_CHECKING:
    from afterword.training.results import Finetuning, Pretraining, Run

_LOSSES = {"likelihood": "Loss", "mwer": "Expected errors", "contrastive": "Loss"}


def finetuning_in_full(result: "Finetuning") -> Blocks:
    yield from training(result)
    yield ""
    yield from comparison_in_full(result)
    yield from changes(result.fixed, result.broken)
    yield ""
    yield forgetting(result)
    yield f"To use it: afterword transcribe AUDIO --model {shlex.quote(result.model)}"


def training(result: "Finetuning") -> Blocks:
    yield from _run(result.training, "utterance")
    if result.synthetic:
        yield f"Synthetic speech: {counted(result.synthetic, 'utterance')}."
    if own := result.self_training:
        yield (
            f"Self-training kept {own.kept:,} of {counted(own.pieces, 'piece')}, with a calibrated "
            f"confidence of {own.min_confidence:.0%} or more. On the dev set, the teacher's WER is "
            f"{percent(own.dev_wer)}, and {percent(own.dev_wer_kept)} where it is that sure."
        )
    yield from result.notes


def forgetting(result: "Finetuning") -> str:
    if not result.general:
        return "Forgetting was not measured. --general takes labelled audio from outside the domain."
    before, after = (percent(each.wer) for each in result.general.systems)
    return (
        f"On the general set, which the choice of checkpoint saw, WER went from {before} to {after}: "
        f"{difference(result.general.pairs[0])}."
    )


def pretraining_in_full(result: "Pretraining") -> Blocks:
    interval = result.interval
    yield from _run(result.training, "piece")
    yield from result.notes
    yield ""
    yield Strong(
        f"Verdict: {result.verdict}. The test set's loss went "
        f"from {result.before:.3f} to {result.after:.3f}.",
        result.verdict,
    )
    yield (
        f"Difference {result.difference:+.3f} nats a masked frame ({level(interval)} {interval.low:+.3f} to "
        f"{interval.high:+.3f}, over {over(interval)}, {p_value(result.p_value)})."
    )
    folder = shlex.quote(result.model)
    yield f"To give it a head: afterword finetune --model {folder} --train MANIFEST -o FOLDER"


def _run(run: "Run", noun: str) -> Blocks:
    measure = "loss" if run.objective == "contrastive" else "WER"
    sets = [f"{name} {measure}" for name in ("Dev", "General")[: len(run.best.shown(run.objective))]]
    rows = [
        [
            f"{check.step:,}" + (f" at {check.strength:.0%}" if check.strength < 1 else ""),
            "chosen" if check == run.best else "" if check.allowed else "forgets too much",
            "" if check.loss is None else format(check.loss, ".2%" if run.objective == "mwer" else ".3f"),
            *check.shown(run.objective),
        ]
        for check in run.checks
    ]
    yield Table(["Step", "", _LOSSES[run.objective], *sets], rows, 2)
    yield (
        f"Trained {run.trained_weights:,} weights on {counted(run.examples, noun)} for "
        f"{counted(run.epochs, 'epoch')}, at a learning rate of {run.learning_rate:.2g} ({run.hardware})."
    )
