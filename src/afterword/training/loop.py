"""The training loop. Each step's order and chance follow from its number, so a resumed run ends the same."""

import contextlib
import functools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import accelerate
import numpy as np
import torch

from afterword.errors import InputError
from afterword.formats.files import writing
from afterword.models.devices import best_dtype
from afterword.models.pretrained import hardware_of
from afterword.progress import Progress
from afterword.training.objectives import Loss
from afterword.training.options import TrainingOptions
from afterword.training.results import Check, Run
from afterword.training.selection import Measures, Selection
from afterword.training.weights import HEAD, TrainedWeights

_WARM_UP = 0.1  # of the steps
_HEAD_RATE = 3e-3
_MOST_NORM = 1.0
_FEWEST_CHECKS, _MOST_CHECKS, _STEPS_A_CHECK = 3, 20, 250
_SAVE_SECONDS, _SAVE_SHARE = 20, 0.05  # of the time, at most
_MOST_BAD_STEPS = 5  # in a row


def accelerator_for(device: torch.device) -> Any:
    """Weights stay in float32, and the arithmetic is in bfloat16 where the hardware has it."""
    accelerate.state.AcceleratorState._reset_state(True)  # it would hold on to the device of an earlier run
    precision = "bf16" if best_dtype(device) == torch.bfloat16 else "no"
    return accelerate.Accelerator(device_placement=False, mixed_precision=precision, cpu=device.type == "cpu")


@contextlib.contextmanager
def seeded(*keys: int) -> Iterator[None]:
    """transformers draws its masks from NumPy's global generator. The caller's generators are put back."""
    seed, theirs = int(np.random.SeedSequence(keys).generate_state(1)[0]), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):  # type: ignore[no-untyped-call]
        torch.manual_seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(theirs)  # noqa: NPY002


class Trainer:
    def __init__(
        self,
        weights: TrainedWeights,
        losses: Callable[[Sequence[int]], Iterator[Loss]],
        measure: Callable[[], Measures],
        examples: int,
        options: TrainingOptions,
        accelerator: Any,
        checkpoint: Path,
        progress: Progress,
    ) -> None:
        self._weights, self._losses, self._measure, self._examples = weights, losses, measure, examples
        self._options, self._accelerator, self._progress = options, accelerator, progress
        self._checkpoint, self._next_save = checkpoint, time.monotonic() + _SAVE_SECONDS
        self._epochs = options.epochs_for(examples, weights.new_head)
        self._rate = options.rate_for(weights.encoder)
        self._epoch_steps = math.ceil(examples / options.batch_size)
        self._steps = self._epochs * self._epoch_steps
        head = {name for name in weights.named if weights.new_head and name.startswith(HEAD)}
        groups = [
            {"params": [x for name, x in weights.named.items() if (name in head) == is_head], "peak": peak}
            for is_head, peak in ((False, self._rate), (True, _HEAD_RATE))
        ]
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0, fused=True)
        self._step, self._bad_steps, self._shown, self._size = 0, 0, 0.0, 0
        self.selection = Selection(options.max_forgetting, weights.new_head)

    def run(self) -> Run:
        """Train, and leave the network with the best weights."""
        resumed_at = self._resume()
        checks = min(self._steps, _MOST_CHECKS, max(_FEWEST_CHECKS, self._steps // _STEPS_A_CHECK))
        for stop in [self._steps * i // checks for i in range(checks + 1)][len(self.selection.checks) :]:
            if self._step < stop:
                task = f"Training to step {stop:,} of {self._steps:,}"
                self._progress.begin_counting(task, stop - self._step, "step")
            while self._step < stop:
                try:
                    self._train()
                except torch.OutOfMemoryError:
                    remedy = "Use a smaller --batch-size or model, adapters, or --freeze-encoder"
                    raise InputError(
                        f"the GPU ran out of memory at step {self._step + 1}. {remedy}"
                    ) from None
                self._progress.advance(1)
                if time.monotonic() > self._next_save:
                    self._save()
            self._check(stop, 1.0)
        selection = self.selection
        selection.scale_back(self._weights, self._check)
        self._weights.restore(selection.snapshots[selection.best])
        device = next(iter(self._weights.named.values())).device
        return Run(
            self._options.objective,
            self._examples,
            self._epochs,
            self._steps,
            self._rate,
            sum(each.numel() for each in self._weights.named.values()),
            self._options.max_forgetting,
            hardware_of(device, best_dtype(device)),
            resumed_at,
            tuple(selection.checks),
            selection.checks[selection.best],
        )

    def _train(self) -> None:
        options, (epoch, place) = self._options, divmod(self._step, self._epoch_steps)
        # Cut evenly, since a last batch of one would weigh as much as a full one.
        first, last = (self._examples * i // self._epoch_steps for i in (place, place + 1))
        # MWER ranks the texts that the search found, so both must come from the same network.
        self._weights.use_dropout(options.objective != "mwer")
        with seeded(options.seed, self._step):
            losses = self._losses(_order(options.seed, epoch, self._examples)[first:last])
            while loss := self._in_mixed_precision(losses):
                if loss.value.requires_grad:  # layer drop can skip every trained layer
                    self._accelerator.backward(loss.value)
                if math.isfinite(loss.shown):
                    self._shown, self._size = self._shown + loss.shown, self._size + loss.size
        self._weights.use_dropout(False)
        warm_up = math.ceil(_WARM_UP * self._steps)
        share = min((self._step + 1) / warm_up, (self._steps - self._step) / (self._steps - warm_up + 1))
        for group in self._optimizer.param_groups:
            group["lr"] = share * group["peak"]
        if self._accelerator.clip_grad_norm_(self._weights.named.values(), _MOST_NORM).isfinite():
            self._optimizer.step()
            self._bad_steps = 0
        elif (bad := self._bad_steps + 1) < min(_MOST_BAD_STEPS, self._steps):
            self._bad_steps = bad
        else:
            raise InputError(f"training broke down at step {self._step + 1}. Try a lower --learning-rate")
        self._optimizer.zero_grad()
        self._step += 1

    def _in_mixed_precision(self, losses: Iterator[Loss]) -> Loss | None:
        with self._accelerator.autocast():
            return next(losses, None)

    def _check(self, step: int, strength: float) -> Check:
        at = f"step {step:,}" if step else "the starting model"
        self._progress.begin(f"Checking {at}" + (f" at {strength:.0%} strength" if strength < 1 else ""))
        loss, self._shown, self._size = self._shown / self._size if self._size else None, 0.0, 0
        check = self.selection.add(step, strength, loss, self._measure(), self._weights)
        self._progress.begin(f"  {check.described(self._options.objective)}")
        self._save()
        return check

    def _save(self) -> None:
        began = time.monotonic()
        state = {
            "progress": (self._step, self._shown, self._size),
            "weights": self._weights.snapshot(),
            "optimizer": self._optimizer.state_dict(),
            "selection": self.selection.state(),
        }
        with writing(self._checkpoint, private=True, draft=self._checkpoint.with_suffix(".part")) as file:
            torch.save(state, file)
        self._next_save = time.monotonic() + max(_SAVE_SECONDS, (time.monotonic() - began) / _SAVE_SHARE)

    def _resume(self) -> int:
        if not self._checkpoint.exists():
            return 0
        try:
            state = torch.load(self._checkpoint, "cpu", weights_only=True)
        except Exception:  # zip, pickle and storage errors are each of their own kind
            raise InputError("is damaged. Delete it to start again", self._checkpoint) from None
        self._step, self._shown, self._size = state["progress"]
        self._weights.restore(state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])
        self.selection = Selection.of(state["selection"])
        self._progress.begin(f"Going on from step {self._step:,} of {self._steps:,}")
        return int(self._step)


@functools.lru_cache(1)
def _order(seed: int, epoch: int, examples: int) -> list[int]:
    order: list[int] = np.random.default_rng([seed, epoch]).permutation(examples).tolist()
    return order
