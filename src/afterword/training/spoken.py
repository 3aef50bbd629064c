"""Text without audio: its sentences, said by `speak`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from afterword.errors import InputError, counted
from afterword.formats.manifest import read_manifest
from afterword.lm.corpus import read_document, text_files
from afterword.progress import Progress
from afterword.records import Utterance
from afterword.text.prose import Style, sentences_of
from afterword.training.work import Work
from afterword.voice.corpus import speak_corpus
from afterword.voice.synthesis import has_words

MOST_SENTENCES = 10_000

_MOST_CHARACTERS = 300  # about 25 s at the slowest speed
_SPEEDS = (0.9, 1.0, 1.15)
_WRAP = re.compile(r"(?m)^(.{40,}(?<![.!?:\s]))[ \t]*\n(?=[ \t]*\w)")  # a full line that ends in mid-sentence


def sentences_in(paths: Sequence[Path]) -> tuple[list[str], list[str]]:
    """Return the different sentences that are short enough to train on, and notes on the rest."""
    every = list(dict.fromkeys(each for path in text_files(paths) for each in _sentences(path)))
    if not (short := [each for each in every if len(each) <= _MOST_CHARACTERS]):
        raise InputError(
            f"holds no sentence of up to {_MOST_CHARACTERS} characters", ", ".join(map(str, paths))
        )
    notes = []
    if long := len(every) - len(short):
        notes.append(
            f"Not spoken, for having over {_MOST_CHARACTERS} characters: {counted(long, 'sentence')}."
        )
    if len(short) > MOST_SENTENCES:
        notes.append(f"Of the text's {len(short):,} sentences, {MOST_SENTENCES:,} at even steps were spoken.")
        short = [short[i * len(short) // MOST_SENTENCES] for i in range(MOST_SENTENCES)]
    return short, notes


def spoken(
    sentences: Sequence[str], voices: Sequence[str], work: Work, progress: Progress
) -> list[Utterance]:
    folder = work.path("speech", sentences, voices)
    corpus = speak_corpus(sentences, folder, voices=voices, speeds=_SPEEDS, rotate=True, progress=progress)
    return read_manifest(Path(corpus.manifest))


def _sentences(path: Path) -> Iterator[str]:
    for block in read_document(path):
        for line in (_WRAP.sub(r"\1 ", block) if Style.of(block).punctuated else block).split("\n"):
            yield from filter(has_words, sentences_of(" ".join(line.split())))
