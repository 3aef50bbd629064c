"""Made-up emissions and audio."""

import av
import numpy as np

LETTERS = ["<pad>", "|", *"abcdefghijklmnopqrstuvwxyz'"]


def speak(labels, *frames, blank=0, rest=1e-7):
    """Make log-probabilities. A string is spoken clearly, label by label; a dict is one unsure frame."""
    rows = []
    for item in frames:
        for shares in [item] if isinstance(item, dict) else [{label: 1.0} for label in item]:
            for frame in (shares, {labels[blank]: 1.0}):
                row = np.full(len(labels), rest)
                for label, share in frame.items():
                    row[labels.index("|" if label == " " and "|" in labels else label)] = share
                rows.append(np.log(row / row.sum()))
    return np.array(rows, np.float32).reshape(-1, len(labels))


def random_emissions(seed, frames, width, sharpness=2.0):
    logits = np.random.default_rng(seed).normal(size=(frames, width)) * sharpness
    return (logits - np.log(np.exp(logits).sum(1, keepdims=True))).astype(np.float32)


def write_audio(path, samples, rate=16000, codec="pcm_s16le", layout="mono"):
    """`samples` is [time] or [channels, time]."""
    frame = av.AudioFrame.from_ndarray(
        np.atleast_2d(samples).astype(np.float32), format="fltp", layout=layout
    )
    frame.sample_rate, frame.pts = rate, 0
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


def systems(gains, words=20):
    """One utterance per gain: a makes 5 errors, and b that many fewer."""
    spoken = [f"w{i}" for i in range(words)]
    a, b = ([" ".join(spoken[5 - gain :]) for gain in side] for side in ([0] * len(gains), gains))
    return [" ".join(spoken)] * len(gains), a, b
