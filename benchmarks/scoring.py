"""Scoring beside its peers. Afterword's times include S, D and I and the interval."""

import json
import subprocess
import sys
from pathlib import Path

import jiwer
import kaldialign
import werpy
import werx
from common import CACHE, DATA, race, rows_of, table

import afterword as aw
from afterword.formats.scored.reading import read_transcripts
from afterword.text.whisper import original

SCORING = DATA / "scoring"
UTTERANCES = 120_000
BIN = Path(sys.executable).parent


def report(title, contestants, rounds=5):
    """The first contestant is the yardstick."""
    race(contestants, 1)
    results = race(contestants, rounds)
    yardstick = next(iter(results.values()))[1]
    print(f"{title}\n")
    rows = [[name, f"{wer:.2%}", f"{t:.3f} s", f"{yardstick / t:.1f}x"] for name, (wer, t) in results.items()]
    table(["Scorer", "WER", "Time", "Speed"], rows)


def utterances():
    """Every hypothesis of two 10-best lists, repeated."""
    rows = []
    for name in ("dev-clean", "dev-other"):
        lines = (DATA / "nbest" / f"{name}.ref.text").read_text().splitlines()
        truth = dict(line.split(" ", 1) for line in lines)
        for line in (DATA / "nbest" / f"{name}.nbest.tsv").read_text().splitlines():
            utterance, _, _, text = line.split("\t")
            rows.append((truth[utterance], text, utterance.split("-")[0]))
    return map(list, zip(*(rows * 3)[:UTTERANCES], strict=True))


def many_utterances():
    references, hypotheses, speakers = utterances()

    def ours(normalizer, costs="unit"):
        return lambda: (
            aw.score(references, hypotheses, normalizer=normalizer, costs=costs, speakers=speakers).wer
        )

    def kaldi(sclite_mode):
        pairs = zip(references, hypotheses, strict=True)
        counts = [kaldialign.edit_distance(a.split(), b.split(), sclite_mode) for a, b in pairs]
        return sum(each["total"] for each in counts) / sum(each["ref_len"] for each in counts)

    contestants = {
        "jiwer": lambda: jiwer.process_words(references, hypotheses).wer,
        "kaldialign, sclite's costs": lambda: kaldi(True),
        "werpy (rate only)": lambda: werpy.wer(references, hypotheses),
        "werx (rate only)": lambda: werx.wer(references, hypotheses),
        "Afterword, `none`": ours("none"),
        "Afterword, `basic`": ours("basic"),
        "Afterword, sclite's costs": ours("none", "sclite"),
    }
    report(f"{len(references):,} utterances", contestants)
    program = (
        "import time, afterword as aw; from scoring import utterances; r, h, s = utterances();"
        "t = time.perf_counter(); aw.score(r, h, normalizer='none', speakers=s);"
        "print(time.perf_counter() - t)"
    )
    first = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent)
    print(f"The first call in a process takes {float(first):.2f} s.\n")


def long_documents():
    def calls(folder):
        texts = {}
        for entry in read_transcripts(folder).entries:
            texts.setdefault(entry.recording, []).append(entry.text)
        return aw.normalize([" ".join(texts[name]) for name in sorted(texts)])

    earnings = SCORING / "earnings21"
    systems = sorted((earnings / "output").iterdir())
    systems = [
        each
        for folder in systems
        for each in (sorted(folder.iterdir()) if folder.name == "rev" else [folder])
    ]
    references = calls(earnings / "transcripts" / "nlp_references") * len(systems)
    hypotheses = [text for folder in systems for text in calls(folder)]
    contestants = {
        "jiwer": lambda: jiwer.process_words(references, hypotheses).wer,
        "Afterword": lambda: aw.score(references, hypotheses, normalizer="none").wer,
        "Afterword, sclite's costs": lambda: (
            aw.score(references, hypotheses, normalizer="none", costs="sclite").wer
        ),
    }
    sizes = [len(text.split()) for text in references]
    report(f"{len(sizes)} calls of {min(sizes):,} to {max(sizes):,} words", contestants)
    references, hypotheses = " ".join(references), " ".join(hypotheses)
    report(f"The same as one pair of {sum(sizes):,} words", contestants, 1)


def english():
    rows = rows_of(SCORING / "edacc" / "reference.jsonl")
    references, hypotheses, speakers = [], [], []
    for name in ("parakeet-tdt-0.6b-v3", "whisper-large-v3-turbo"):
        texts = {row["id"]: row["text"] for row in rows_of(SCORING / "edacc" / f"{name}.jsonl")}
        references += [row["text"] for row in rows]
        hypotheses += [texts[row["id"]] for row in rows]
        speakers += [row["speaker"] for row in rows]
    whisper = original(True)
    contestants = {
        "Whisper's normalizer and jiwer": lambda: jiwer.wer(
            *(list(map(whisper, x)) for x in (references, hypotheses))
        ),
        "Afterword, `english`": lambda: (
            aw.score(references, hypotheses, language="en", speakers=speakers).wer
        ),
    }
    report(f"{len(references):,} utterances of EdAcc", contestants)


def commands():
    def ours(*arguments):
        return lambda: json.loads(
            subprocess.check_output([BIN / "afterword", "score", *arguments, "--json"])
        )["wer"]

    folder = SCORING / "librispeech-biasing"
    files = [
        folder / "test-clean.ref.tsv",
        folder / "test-clean.b1.rnnt_baseline.tsv",
        "--speaker-pattern",
        "^[^-]+",
    ]
    contestants = {
        "`afterword score`": ours(*files),
        "with `--language en`": ours(*files, "--language", "en"),
        "with `--costs sclite`": ours(*files, "--costs", "sclite"),
    }
    report("2,620 utterances from the command line, with keywords", contestants)
    CACHE.mkdir(parents=True, exist_ok=True)
    reference, hypothesis = CACHE / "reference.txt", CACHE / "hypothesis.txt"
    for path, texts in zip((reference, hypothesis), utterances(), strict=False):
        path.write_text("".join(text + "\n" for text in texts))
    contestants = {
        "`jiwer`": lambda: float(subprocess.check_output([BIN / "jiwer", "-r", reference, "-h", hypothesis])),
        "`afterword score`": ours(reference, hypothesis, "--normalizer", "none"),
    }
    report(f"{UTTERANCES:,} utterances from the command line", contestants, 3)


if __name__ == "__main__":
    for benchmark in (many_utterances, long_documents, english, commands):
        if sys.argv[1:] in ([], [benchmark.__name__]):
            benchmark()
