"""What a user can ask of training, and what follows where nothing is asked."""

import math
import numbers
from dataclasses import dataclass

from afterword.errors import InputError

OBJECTIVES = ("likelihood", "mwer", "contrastive")
MIN_CONFIDENCE = 0.9  # for self-training

_RATES = {"likelihood": 1e-3, "mwer": 1e-4, "contrastive": 3e-4}  # for adapters
_ENCODER_SLOWER, _FULL_SLOWER = 3, 30
_STEPS, _STEPS_FOR_A_HEAD = 120, 1000  # that small sets get, within the epochs below
_FEWEST_EPOCHS, _MOST_EPOCHS, _MOST_EPOCHS_FOR_A_HEAD = 3, 10, 100
_WHOLE_NUMBERS = {
    "epochs": (1, 10_000),
    "batch_size": (1, 4096),
    "rank": (1, 1024),
    "nbest": (2, 64),
    "seed": (0, 2**32 - 1),
}


@dataclass(frozen=True)
class TrainingOptions:
    objective: str = "likelihood"
    epochs: int | None = None
    learning_rate: float | None = None
    batch_size: int = 8  # utterances a step
    rank: int = 16  # of the adapters
    full: bool = False  # train the weights themselves, without adapters
    encoder: bool | None = None  # whether to train it; by default not for attention models
    nbest: int = 4  # for MWER
    max_forgetting: float = 0.1  # the share by which the general set's errors may rise
    seed: int = 0

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise InputError(f"there is no objective {self.objective!r}. Use one of: {', '.join(OBJECTIVES)}")
        for name, (least, most) in _WHOLE_NUMBERS.items():
            value = getattr(self, name)
            if (name, value) != ("epochs", None) and not (
                isinstance(value, numbers.Integral) and least <= int(value) <= most
            ):
                raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r}")
        if self.learning_rate is not None and not 0 < self.learning_rate <= 1:
            raise InputError(f"the learning rate must be over 0 and at most 1, not {self.learning_rate}")
        if not self.max_forgetting >= 0:
            raise InputError(f"max_forgetting must be 0 or more, not {self.max_forgetting}")

    def epochs_for(self, examples: int, new_head: bool) -> int:
        steps, most = (_STEPS_FOR_A_HEAD, _MOST_EPOCHS_FOR_A_HEAD) if new_head else (_STEPS, _MOST_EPOCHS)
        enough = math.ceil(steps / math.ceil(examples / self.batch_size))
        return self.epochs or min(most, max(_FEWEST_EPOCHS, enough))

    def rate_for(self, trains_encoder: bool) -> float:
        slower = _FULL_SLOWER if self.full else _ENCODER_SLOWER if trains_encoder else 1
        return self.learning_rate or _RATES[self.objective] / slower
