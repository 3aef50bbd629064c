"""Telling a decoder that is stuck in a loop from a speaker who repeats something."""

from collections.abc import Sequence

Tokens = tuple[int, ...]

_FEWEST_COPIES, _FEWEST_TOKENS = 3, 24
_FAST_SPEECH, _IMPOSSIBLE_SPEECH = 18, 45  # letters a second
_SPARE_LETTERS = 20


def loop_entry(tokens: Tokens, letters: int, speech_seconds: float) -> Tokens | None:
    """If more has been written than the audio can hold, return the tokens up to the first repeated one."""
    written = max(letters, len(tokens) // 2) - _SPARE_LETTERS  # a loop of marks has no letters
    if written > _FAST_SPEECH * speech_seconds:
        for period, span in _repeats(tokens):
            if span >= max(_FEWEST_COPIES * period, _FEWEST_TOKENS):
                return tokens[: len(tokens) - span + period + 1]
    return tokens if written > _IMPOSSIBLE_SPEECH * speech_seconds else None


def stutters(tokens: Tokens) -> bool:
    """Whether the tokens end in a repeat that is longer than those of ordinary words and numbers."""
    return any(span >= max(2 * period, 6) for period, span in _repeats(tokens))


def _repeats(tokens: Tokens) -> Sequence[tuple[int, int]]:
    """For each period with which the tokens end, how many of them keep it."""
    found = []
    for period in range(1, len(tokens) // 2 + 1):
        span = period
        while span < len(tokens) and tokens[period - span - 1] == tokens[-span - 1]:
            span += 1
        if span > period:
            found.append((period, span))
    return found
