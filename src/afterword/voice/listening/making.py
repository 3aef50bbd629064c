"""Making a blind listening test: its clips, its trials and its key."""

import itertools
import math
import os
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from afterword.audio import Samples
from afterword.audio.pauses import powers
from afterword.errors import InputError, needs_extra
from afterword.formats.files import PathLike, check_output, writing_folder
from afterword.progress import Progress
from afterword.records import Utterance
from afterword.threads import in_order
from afterword.voice.listening.analysis import raters_needed
from afterword.voice.listening.key import KINDS, Clip, ListeningKey
from afterword.voice.listening.systems import shared_items, systems_in

MAX_TRIALS, MAX_CLIP_SECONDS = 5_000, 120

_RATE = 48_000  # for all clips, so that no header tells systems apart
_LEVEL = 0.05  # the RMS of speech. Raters prefer whatever is louder
_ACTIVE = 0.01  # of the power of a clip's loud parts
_QUESTIONS = {"mos": "How natural does this sound?", "ab": "Which one sounds better?"}


@dataclass(frozen=True)
class Questions:
    """All that raters may know."""

    kind: str
    question: str
    trials: Sequence[Sequence[str]]  # clips' names
    block: int  # so many trials in a row are of one item
    most: int  # trials for one rater


@dataclass(frozen=True)
class ListeningTest:
    page: str
    key: str
    systems: tuple[str, ...]
    items: int
    trials: int
    per_rater: int
    raters_needed: int  # for any verdict


def make_test(
    systems: PathLike | Sequence[PathLike],
    output: PathLike,
    write_page: Callable[[Questions, Path], None],
    kind: str,
    by: str | None,
    question: str | None,
    per_rater: int | None,
    progress: Progress,
) -> ListeningTest:
    if kind not in KINDS:
        raise InputError(f"a test is mos or ab, not {kind!r}")
    if per_rater is not None and per_rater < 1:
        raise InputError(f"each rater needs at least 1 trial, not {per_rater}")
    folder = Path(output).resolve()
    key_path = folder.with_name(f"{folder.name}.key.json")
    if os.path.lexists(key_path) or (
        os.path.exists(folder) and (not folder.is_dir() or any(folder.iterdir()))
    ):
        cause = "is in use, or its key is. Ratings mean nothing without the key, so it is never replaced"
        raise InputError(f"{cause}. Choose another name", output)
    check_output(key_path, ())
    rows = systems_in(systems, by)
    if kind == "ab" and len(rows) < 2:
        raise InputError("an AB test needs two systems. Give two folders or manifests, or --by COLUMN")
    items = shared_items(rows)
    groups = list(itertools.combinations(range(len(rows)), 2 if kind == "ab" else 1))
    if (size := len(items) * len(groups)) > MAX_TRIALS:
        raise InputError(f"that makes {size:,} trials; the limit is {MAX_TRIALS:,}")
    names = {item: [secrets.token_hex(6).join("ck") for _ in rows] for item in items}
    clips = {
        name: Clip(system, item) for item in items for name, system in zip(names[item], rows, strict=True)
    }
    sources = {name: each for item in items for name, each in zip(names[item], items[item], strict=True)}
    # Sorting by random names leaves no trace of the systems' order.
    blocks = sorted(sorted(sorted(names[item][i] for i in group) for group in groups) for item in items)
    trials = [trial for block in blocks for trial in block]
    most = min(size, -(-(per_rater or size) // len(groups)) * len(groups))  # whole items
    progress.begin_counting("Levelling the clips", len(clips), "clip")
    with writing_folder(folder) as draft:
        # In the order of their random names, or the files' times would tell.
        for _ in in_order(
            lambda name: _copy(sources[name], draft / "audio" / f"{name}.wav"), sorted(sources)
        ):
            progress.advance(1)
        write_page(
            Questions(kind, question or _QUESTIONS[kind], trials, len(groups), most),
            draft / "index.html",
        )
        ListeningKey(kind, tuple(rows), clips).save(key_path)
    return ListeningTest(
        str(Path(output) / "index.html"),
        os.path.relpath(key_path),
        tuple(rows),
        len(items),
        size,
        most,
        raters_needed(math.comb(len(rows), 2)),
    )


def _copy(utterance: Utterance, path: Path) -> None:
    with needs_extra("models"):
        from afterword.audio.conditions import samples_of
        from afterword.audio.writing import write_audio

    blocks, length = [], 0
    for block in samples_of(utterance, _RATE):
        blocks.append(block)
        if (length := length + len(block)) > MAX_CLIP_SECONDS * _RATE:
            raise InputError(
                f"is over {MAX_CLIP_SECONDS} s long, which is the limit for a clip to rate", utterance.audio
            )
    write_audio([_levelled(np.concatenate(blocks))], _RATE, path)


def _levelled(samples: Samples) -> Samples:
    power = powers(samples, _RATE)
    loud = np.percentile(power, 95)
    level = np.sqrt(np.minimum(power, 4 * loud)[power >= _ACTIVE * loud].mean())
    return samples * np.float32(_LEVEL / max(level, 1e-4))  # a rare click may clip, which is the lesser harm
