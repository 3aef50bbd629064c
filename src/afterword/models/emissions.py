"""Running a CTC model over many recordings of any length, batched by length, in bounded memory."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from afterword.audio import Samples
from afterword.audio.pauses import Stretch, is_doubtful
from afterword.audio.windows import windows
from afterword.models.batching import pools, run_batched
from afterword.models.ctc import CTCModel, Emissions
from afterword.models.vad import speech_probabilities
from afterword.records import Chunk, Utterance

WINDOW_SECONDS, OVERLAP_SECONDS = 24, 4

_SURE_TOKEN = 0.7


def emissions(
    model: CTCModel,
    utterances: Iterable[Utterance],
    on_audio: Callable[[float], None],
    keep_faint: bool = False,
) -> Iterator[Chunk]:
    """Yield every utterance's frames, in order. `on_audio` is told the seconds that each batch covered."""
    length, overlap = (round(s * model.rate / model.hop) for s in (WINDOW_SECONDS, OVERLAP_SECONDS))  # frames

    def cut(blocks: Iterable[Samples]) -> Iterator[Stretch]:
        step = (length - overlap) * model.hop
        for i, (samples, final) in enumerate(windows(blocks, length * model.hop, overlap * model.hop)):
            speech = speech_probabilities(samples, model.rate)
            yield Stretch(samples, speech, i * step, len(samples) if final else step, final)

    tail: Emissions | None = None  # the last window's view of the overlap
    for pool in pools(utterances, model.rate, cut):
        results = run_batched(pool, model.log_probs, model.rate, model.device.type, model.can_pad, on_audio)
        for i, (utterance, window, error) in enumerate(pool):
            if error:
                tail = None
                yield Chunk(utterance, None, True, error)
                continue
            frames = without_noise(model, window, results.pop(i), keep_faint)
            if tail is not None:
                seam = _seam(tail, frames, model.blank)
                frames[:seam] = tail[:seam]
            tail = None if window.final else frames[length - overlap :]
            yield Chunk(utterance, frames if window.final else frames[: length - overlap], window.final)


def without_noise(model: CTCModel, window: Stretch, frames: Emissions, keep_faint: bool) -> Emissions:
    """Make the frames of a window without speech all blank, in place."""
    if not window.speech.any() or (not keep_faint and _is_speechless(model, window, frames)):
        frames[:] = -np.inf
        frames[:, model.blank] = 0
    return frames


def _is_speechless(model: CTCModel, window: Stretch, frames: Emissions) -> bool:
    """Models scale their input up, and then hear stray letters in silence, hum and babble.

    The detector doubts whispers and speech buried in noise too, but there the model hears much more.
    """
    written = frames.max(1)[frames.argmax(1) != model.blank]
    few = len(written) <= max(2, len(window.samples) // model.rate)
    return is_doubtful(window.speech) and bool(few or np.exp(written).mean() < _SURE_TOKEN)


def _seam(before: Emissions, after: Emissions, blank: int) -> int:
    """Find where to switch windows: near the middle of the overlap, where both are surest of a pause.

    Two windows can place a token a frame apart, so a seam beside one could drop or double it.
    """
    pause = np.exp(before[:, blank]) + np.exp(after[: len(before), blank])
    around = np.convolve(pause, [1, 2, 3, 3, 2, 1], "same")
    margin = len(before) // 4
    return margin + int(around[margin : len(before) - margin].argmax())
