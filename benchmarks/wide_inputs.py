"""Inputs of three sizes for `wide.py`. Transcripts are real sentences with synthetic errors and times."""

import csv
import functools
import itertools
import json
import lzma
import random
import re
from functools import cached_property
from pathlib import Path

from common import BOOKS, DATA, cached, rows_of

import afterword as aw

UTTERANCES = {"tiny": 20, "usual": 2_000, "large": 20_000}
PROSE_LINES = {"tiny": 100, "usual": 30_000, "large": 300_000}
CLIPS = {"tiny": 1, "usual": 4, "large": 40}
_PER_RECORDING, _WORD_SECONDS = 100, 0.35


@functools.cache
def of(size):
    return Inputs(size)


@functools.cache
def _consultations():
    lines = (DATA / "text" / "consultations.txt").read_text(encoding="utf-8").splitlines()
    return [text for line in lines if (text := " ".join(re.sub(r"<[^>]*>|[{}()/]", " ", line).split()))]


@functools.cache
def _words():
    return " ".join(_consultations()).split()


def _misheard(words, chance):
    """Return (word, whether it is right). A tenth of the words are substituted, dropped or doubled."""
    heard = []
    for word in words:
        luck = chance.random()
        heard += [(word, True)] * (luck > 0.08) + [(chance.choice(_words()), False)] * (0.02 < luck < 0.1)
    return heard


class Inputs:
    def __init__(self, size):
        self.size = size

    tiny = property(lambda _: of("tiny"))
    usual = property(lambda _: of("usual"))

    def _file(self, name, make):
        return cached(f"wide-{self.size}-{name}", make)

    def _lines(self, name, lines):
        return self._file(name, lambda path: path.write_text("\n".join(lines) + "\n", encoding="utf-8"))

    @cached_property
    def _said(self):
        """Recording, speaker, start, end and words of each utterance."""
        said, end = [], 0.0
        for i, text in zip(range(UTTERANCES[self.size]), itertools.cycle(_consultations())):
            start = end + 0.5 if i % _PER_RECORDING else 0.0
            end = start + _WORD_SECONDS * len(text.split())
            recording = f"visit{i // _PER_RECORDING}"
            said.append((recording, f"{recording}-{i % 2}", start, end, text.split()))
        return said

    def _heard(self, seed):
        chance = random.Random(seed)
        return ((*each[:4], _misheard(each[4], chance)) for each in self._said)

    def _texts(self, seed):
        return (" ".join(word for word, _ in each[4]) for each in self._heard(seed))

    @cached_property
    def sentences(self):
        return self._lines("sentences.txt", (" ".join(each[4]) for each in self._said))

    @cached_property
    def reference(self):
        rows = (
            {"id": f"u{i}", "text": " ".join(words), "speaker": speaker, "shift": i // _PER_RECORDING % 3}
            for i, (_, speaker, _, _, words) in enumerate(self._said)
        )
        return self._lines("reference.jsonl", map(json.dumps, rows))

    @cached_property
    def systems(self):
        return [
            self._lines(
                f"system{seed}.jsonl",
                (json.dumps({"id": f"u{i}", "text": text}) for i, text in enumerate(self._texts(seed))),
            )
            for seed in range(3)
        ]

    @cached_property
    def nbest(self):
        def lines():
            for i, texts in enumerate(zip(*map(self._texts, range(10)), strict=True)):
                yield from (f"u{i}\t{k + 1}\t{-1 - k / 3:.3f}\t{text}" for k, text in enumerate(texts))

        return self._lines("nbest.tsv", lines())

    def _stm(self, name, texts):
        return self._lines(
            name,
            (
                f"{recording} 1 {speaker} {start:.2f} {end:.2f} {text}"
                for (recording, speaker, start, end, _), text in zip(self._said, texts, strict=True)
            ),
        )

    @cached_property
    def stm(self):
        return self._stm("reference.stm", (" ".join(each[4]) for each in self._said))

    @cached_property
    def heard_stm(self):
        return self._stm("heard.stm", self._texts(0))

    @cached_property
    def ctms(self):
        def lines(seed):
            chance = random.Random(seed)
            for recording, _, start, end, heard in self._heard(seed):
                step = (end - start) / max(1, len(heard))
                for k, (word, right) in enumerate(heard):
                    sure = chance.betavariate(8 if right else 3, 2)
                    yield f"{recording} 1 {start + k * step:.2f} {step:.2f} {word} {sure:.3f}"

        return [self._lines(f"system{seed}.ctm", lines(seed)) for seed in range(2)]

    @cached_property
    def rttms(self):
        def lines(slip):
            chance = random.Random(0)
            for recording, speaker, start, end, _ in self._said:
                who = "other" if chance.random() < slip / 4 else speaker
                times = f"{start + slip * chance.random():.2f} {end - start:.2f}"
                yield f"SPEAKER {recording} 1 {times} <NA> <NA> {who} <NA> <NA>"

        return self._lines("reference.rttm", lines(0)), self._lines("system.rttm", lines(0.4))

    @cached_property
    def calibration(self):
        return self._file("calibration.json", lambda path: aw.calibrate(self.stm, self.ctms[0], path))

    @cached_property
    def prose(self):
        def lines():
            with lzma.open(BOOKS, "rt", encoding="utf-8") as books:
                yield from map(str.strip, itertools.islice(books, PROSE_LINES[self.size]))

        return self._lines("prose.txt", lines())

    @cached_property
    def lm(self):
        return self._file("lm.ngram", lambda path: aw.NgramModel.train_files([self.prose], output=path))

    @cached_property
    def arpa(self):
        return self._file("lm.arpa", lambda path: aw.NgramModel.load(self.lm).save(path))

    def _manifest(self, name, split, count):
        folder = DATA / "speechocean"
        rows = (row | {"audio": str(folder / row["audio"])} for row in rows_of(folder / f"{split}.jsonl"))
        return self._lines(name, map(json.dumps, itertools.islice(rows, 0, 5 * count, 5)))

    @cached_property
    def clips(self):
        return self._manifest("clips.jsonl", "eval", CLIPS[self.size])

    @cached_property
    def other_clips(self):
        return self._manifest("other-clips.jsonl", "tune", 2)

    @cached_property
    def recording(self):
        from afterword.audio.reading import read_blocks
        from afterword.audio.writing import write_audio

        def make(path):
            blocks = [
                block for row in rows_of(self.clips) for block in read_blocks(Path(row["audio"]), 16000)
            ]
            write_audio(blocks, 16000, path)

        return self._file("recording.flac", make)

    @cached_property
    def prints(self):
        return self._file("prints.json", lambda path: aw.enroll(self.clips, path))

    @cached_property
    def first_speaker(self):
        return rows_of(self.clips)[0]["speaker"]

    @cached_property
    def listening_test(self):
        """A key, and synthetic ratings by 20 raters."""
        folder = self._file("test", lambda path: aw.make_listening_test([self.clips], path))
        key, chance = folder.with_name(f"{folder.name}.key.json"), random.Random(0)

        def make(path):
            clips = json.loads(key.read_text())["clips"]
            rows = ([f"r{rater}", clip, chance.randint(1, 5)] for rater in range(20) for clip in clips)
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([["rater", "clip", "rating"], *rows])

        return key, self._file("ratings.csv", make)
