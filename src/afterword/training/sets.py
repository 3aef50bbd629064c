"""The audio that is trained on, watched and judged on, with none of it in two of those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from afterword.adapt.holdout import Groups, Recording, apart_from, recordings, speaker_warning, split
from afterword.errors import InputError, counted, warn
from afterword.formats.files import PathLike
from afterword.lm.corpus import as_document, tokenize
from afterword.lm.leaks import found_in
from afterword.records import Utterance
from afterword.stats.interval import FEWEST_CLUSTERS

MAX_UTTERANCES = 1_000_000

_HELD_SHARE, _MOST_HELD = 0.2, 300  # of the training utterances, for each set that is not given


@dataclass
class Sets:
    train: list[Utterance]
    dev: list[Utterance]
    test: list[Utterance]
    general: list[Utterance]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    recording: Recording = field(default_factory=recordings)

    def warn(self, warning: str) -> None:
        self.warnings.append(warning)
        warn(warning)

    def apart(self, utterances: Sequence[Utterance], others: Sequence[Utterance]) -> list[Utterance]:
        return apart_from(utterances, others, self.recording)

    def unheard(self, utterances: Sequence[Utterance], kind: str) -> list[Utterance]:
        """Drop the audio that is also in a set that is measured on."""
        kept = self.apart(utterances, [*self.dev, *self.test, *self.general])
        if left := len(utterances) - len(kept):
            self.warn(
                f"Left {counted(left, f'{kind} utterance')} out, as also in the dev, test or general set."
            )
        return kept

    def check_speakers(self) -> None:
        if warning := speaker_warning(self.train, "training", self.test):
            self.warn(warning)

    def repeated(self, texts: Sequence[str]) -> list[bool]:
        """Say of each text whether it shares a sentence, or a long run of words, with the dev or test set."""
        return found_in(tokenize([as_document(each.text or "" for each in (*self.dev, *self.test))]), texts)


def divide(
    read: Callable[[Sequence[PathLike]], list[Utterance]],
    train: Sequence[PathLike],
    dev: PathLike | None,
    test: PathLike | None,
    general: PathLike | None,
) -> Sets:
    """Read the sets. Without a dev set, it and any missing test set are held out of `train`."""
    watched, tested, kept = ([] if path is None else read([path]) for path in (dev, test, general))
    sets = Sets(read(train), watched, tested, kept)
    if len(sets.train) > MAX_UTTERANCES:
        raise InputError(
            f"there are {len(sets.train):,} training utterances; the limit is {MAX_UTTERANCES:,}"
        )
    if sets.dev and sets.train and not sets.apart(sets.train, sets.dev):
        sets.notes.append(
            "The dev set holds all of the training audio, so it cannot show a gain and is not used."
        )
        sets.dev = []
    if sets.dev:
        sets.dev, sets.test, notes, warnings = split(
            sets.dev, sets.test or None, Path(dev or ""), sets.recording
        )
        sets.notes += notes
        for warning in warnings:
            sets.warn(warning)
    else:
        _hold_out(sets, train)
    if left := len(sets.general) - len(kept := sets.apart(sets.general, sets.test)):
        if not kept:
            raise InputError("holds only the test set's audio, which must not choose the checkpoint", general)
        sets.warn(f"Left {counted(left, 'general utterance')} out, as also in the test set.")
    sets.general = kept
    sets.train = sets.unheard(sets.train, "training")
    return sets


def joined(parts: Sequence[list[Utterance]]) -> list[Utterance]:
    """Ids need differ only within a file."""
    if len(parts) == 1:
        return parts[0]
    return [replace(each, id=f"{each.id} ({i + 1})") for i, part in enumerate(parts) for each in part]


def is_synthetic(utterance: Utterance) -> bool:
    return utterance.columns.get("synthetic") is True


def _hold_out(sets: Sets, paths: Sequence[PathLike]) -> None:
    """Only real speech can show a gain on real speech."""
    if not paths:
        raise InputError("give --dev: there is no --train to hold it out of")
    real = sets.apart([each for each in sets.train if not is_synthetic(each)], [*sets.test, *sets.general])
    groups = Groups(real, sets.recording)
    if len(groups) < (2 if sets.test else 3):
        cause = (
            "holds too little real speech, apart from the other sets, to hold some out. Give a separate --dev"
        )
        raise InputError(cause, paths[0])
    size = max(1, round(len(groups) * min(_HELD_SHARE, _MOST_HELD / len(real))))
    # Enough for a verdict over speakers, where training still gets half.
    tested = 0 if sets.test else max(size, FEWEST_CLUSTERS * (len(groups) >= 2 * (FEWEST_CLUSTERS + size)))
    held, test = groups.hold_out(size + tested)[1], groups.hold_out(tested)[1]
    held_ids, test_ids = ({each.id for each in part} for part in (held, test))
    sets.train = [each for each in sets.train if each.id not in held_ids]
    sets.dev, sets.test = [each for each in held if each.id not in test_ids], sets.test or test
    for_test = f" and {tested} for the test" if tested else ""
    sets.notes.append(
        f"Of the {len(groups):,} {groups.kind}, {size} were held out of training for dev{for_test}."
    )
