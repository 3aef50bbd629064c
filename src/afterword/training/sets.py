"""The audio that is trained on, watched and judged on, with none of it in two of those."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from afterword.adapt.holdout import Groups, apart_from, shared_speakers, split
from afterword.errors import InputError, counted, some, warn
from afterword.formats.files import PathLike
from afterword.records import Utterance
from afterword.scoring.options import ScoringOptions

MAX_UTTERANCES = 1_000_000

_HELD_SHARE, _MOST_HELD = 0.2, 300  # of the training utterances, for each set that is not given
_FEWEST_WORDS = 4  # shorter sentences recur by chance


@dataclass
class Sets:
    train: list[Utterance]
    dev: list[Utterance]
    test: list[Utterance]
    general: list[Utterance]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def warn(self, warning: str) -> None:
        self.warnings.append(warning)
        warn(warning)

    def unheard(self, utterances: Sequence[Utterance], kind: str) -> list[Utterance]:
        """Drop the audio that is also in a set that is measured on."""
        kept = apart_from(utterances, [*self.dev, *self.test, *self.general])
        if left := len(utterances) - len(kept):
            self.warn(
                f"Left {counted(left, f'{kind} utterance')} out, as also in the dev, test or general set."
            )
        return kept

    def repeated(self, texts: Sequence[str], scoring: ScoringOptions) -> list[bool]:
        """Say of each text whether it is a sentence of the dev or test set."""
        tokenizer = scoring.tokenizer()
        held = {tuple(words) for words in tokenizer([each.text or "" for each in (*self.dev, *self.test)])}
        return [len(words) >= _FEWEST_WORDS and tuple(words) in held for words in tokenizer(texts)]


def divide(
    read: Callable[[PathLike], list[Utterance]],
    train: Sequence[PathLike],
    dev: PathLike | None,
    test: PathLike | None,
    general: PathLike | None,
) -> Sets:
    """Read the sets. A missing dev set is held out of `train`, and a missing test set out of the dev set."""
    parts = [read(path) for path in train]
    if len(parts) > 1:  # ids need differ only within a file
        parts = [[replace(each, id=f"{each.id} ({i + 1})") for each in part] for i, part in enumerate(parts)]
    trained, notes = [each for part in parts for each in part], []
    if len(trained) > MAX_UTTERANCES:
        raise InputError(f"there are {len(trained):,} training utterances; the limit is {MAX_UTTERANCES:,}")
    watched, tested, kept = (None if path is None else read(path) for path in (dev, test, general))
    if watched and trained and not apart_from(trained, watched):
        notes.append("The dev set holds all of the training audio, so it cannot show a gain and is not used.")
        watched = None
    if watched is None:
        trained, watched, note = _hold_out(trained, tested, train)
        notes.append(note)
    held = split(watched, tested, Path(dev or train[0]))
    sets = Sets([], held.dev, held.test, kept or [], notes + held.notes)
    for warning in held.warnings:
        sets.warn(warning)
    sets.train = sets.unheard(trained, "training")
    if shared := shared_speakers(sets.train, sets.test):
        sets.warn(
            f"Both the training and the test set have the speakers {some(shared)}, "
            "so the gain may not carry over to new speakers."
        )
    return sets


def is_synthetic(utterance: Utterance) -> bool:
    return utterance.columns.get("synthetic") is True


def _hold_out(
    trained: Sequence[Utterance], tested: Sequence[Utterance] | None, paths: Sequence[PathLike]
) -> tuple[list[Utterance], list[Utterance], str]:
    """Only real speech can show a gain on real speech."""
    real = apart_from([each for each in trained if not is_synthetic(each)], tested or ())
    groups, sets = Groups(real), 1 if tested else 2
    if len(groups) <= sets:
        cause = "too little real speech, apart from any test set, to hold some out. Give a separate --dev"
        raise InputError(
            f"holds {cause}" if paths else "give --dev, as there is no --train to hold it out of",
            next(iter(paths), None),
        )
    size = max(sets, round(len(groups) * sets * min(_HELD_SHARE, _MOST_HELD / len(real))))
    held = groups.hold_out(size)[1]
    ids = {each.id for each in held}
    note = f"{size} of the {len(groups)} {groups.kind} were held out of training, as the dev set."
    return [each for each in trained if each.id not in ids], held, note
