"""How much of the search space is kept."""

import math
import numbers
from dataclasses import dataclass, replace
from typing import Self

from afterword.errors import InputError
from afterword.formats.nbest import MAX_NBEST

MAX_BEAM = 1_000_000


@dataclass(frozen=True)
class Pruning:
    """Margins are in nats, below the best of the frame."""

    beam: int = 32  # hypotheses kept per frame; 1 is greedy decoding
    threshold: float = 10.0  # margin for hypotheses
    token_margin: float = 6.0  # margin for tokens
    phrase_margin: float = 10.0  # margin for tokens that continue a phrase
    patience: float = 1.0  # an attention search may stop once `beam` times this many hypotheses have ended

    def __post_init__(self) -> None:
        if not (isinstance(self.beam, numbers.Integral) and 1 <= self.beam <= MAX_BEAM):
            raise InputError(f"the beam must be a whole number from 1 to {MAX_BEAM:,}, not {self.beam!r}")
        if not all(margin >= 0 for margin in (self.threshold, self.token_margin, self.phrase_margin)):
            raise InputError("the threshold and margins are distances below the best score, so 0 or more")
        if not self.patience > 0:
            raise InputError(f"the patience must be over 0, not {self.patience}")

    @classmethod
    def none(cls) -> Self:
        """Keep everything. The result is exact, and the work grows exponentially with the frames."""
        return cls(MAX_BEAM, math.inf, math.inf, math.inf)

    @classmethod
    def thorough(cls) -> Self:
        """For use beside an acoustic model, where the search costs nothing. It finds more listed phrases."""
        return cls(64, 14.0, 7.0, 12.0)

    @classmethod
    def for_labels(cls, transducer: bool) -> Self:
        """For transducers and attention models, where each hypothesis costs a step of a network."""
        return cls(5 if transducer else 8, 6.0, 5.0, 12.0)

    def for_vocabulary(self) -> Self:
        """Widen a CTC search, because the best text of allowed words can be far from the model's own."""
        return replace(
            self,
            beam=max(self.beam, 128),
            threshold=max(self.threshold, 25.0),
            token_margin=max(self.token_margin, 25.0),
        )

    def for_list(self, nbest: int) -> Self:
        """Widen a transducer's or attention model's search, so that it can fill an n-best list."""
        return replace(
            self,
            beam=max(self.beam, min(nbest, 100)),
            threshold=max(self.threshold, 12.0),
            token_margin=max(self.token_margin, 9.0),
        )


def check_nbest(nbest: int) -> None:
    if not 1 <= nbest <= MAX_NBEST:
        raise InputError(f"nbest must be from 1 to {MAX_NBEST:,}, not {nbest}")
