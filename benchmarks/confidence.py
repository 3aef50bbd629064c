"""Word confidence for each family, and for Rev's Kaldi CTMs: fitted on some speakers, reported on others.

Give names to run some of it, as in `python confidence.py wav2vec2 kaldi`.
"""

import sys
import tempfile
from pathlib import Path

from common import CACHE, DATA, TDT, WAV2VEC2, WHISPER, books_lm, cached, librispeech, table

import afterword as aw
from afterword.formats.manifest import read_manifest
from afterword.formats.transcripts import save_transcripts
from afterword.records import Chunk

MODELS = {"wav2vec2": WAV2VEC2, "tdt": TDT, "whisper": WHISPER}
ENGLISH = aw.ScoringOptions(language="en")
CALLS = DATA / "scoring" / "earnings21"


def transcribed(name, split):
    """Return the references and the transcripts. The slower models hear every second utterance."""
    utterances = read_manifest(DATA / "librispeech" / f"{split}.jsonl")[:: 1 if name == "wav2vec2" else 2]

    def transcribe(path):
        recognizer = aw.Recognizer.load(MODELS[name], lm=books_lm(), language="en")
        if name == "wav2vec2":
            chunks = map(Chunk, utterances, librispeech(WAV2VEC2, split)[1], [True] * len(utterances))
            save_transcripts(list(recognizer.engine.transcripts(chunks)), path)
        else:
            save_transcripts(recognizer.transcribe(utterances), path)

    references = CACHE / f"{name}.{split}.ref.tsv"
    hypotheses = cached(f"{name}.{split}.jsonl", transcribe)
    references.write_text(
        "id\tspeaker\ttext\n" + "".join(f"{u.id}\t{u.speaker}\t{u.text}\n" for u in utterances)
    )
    return references, hypotheses


def figures(confidence):
    return [f"{x:.3f}" for x in (confidence.nce, confidence.auroc, confidence.auprc_errors, confidence.ece)]


def family(name, folder):
    tune, (reference, hypothesis) = transcribed(name, "tune"), transcribed(name, "eval")
    raw = aw.score_files(reference, hypothesis, language="en")
    yield [f"{name}, WER {raw.wer:.1%} in {raw.reference_words:,} words", "raw", *figures(raw.confidence)]
    chosen = aw.calibrate(*tune, scoring=ENGLISH).method
    for method in ("temperature", "platt", "piecewise", "learned"):
        fit = aw.calibrate(*tune, method=method, scoring=ENGLISH)
        aw.apply_calibration(fit.calibration, hypothesis, folder / "out.jsonl")
        confidence = aw.score_files(reference, folder / "out.jsonl", language="en").confidence
        yield ["", method + " (chosen)" * (method == chosen), *figures(confidence)]
    print(name, confidence.review[3], file=sys.stderr)


def kaldi(folder):
    """Each call is calibrated on the other two."""
    references, ctms = CALLS / "transcripts" / "nlp_references", CALLS / "output" / "rev" / "kaldi" / "ctm"
    (folder / "out").mkdir()
    for held in sorted(ctms.iterdir()):
        for side, files in (("ref", references), ("hyp", ctms)):
            (folder / held.stem / side).mkdir(parents=True)
            for file in (each for each in files.iterdir() if each.stem != held.stem):
                (folder / held.stem / side / file.name).write_bytes(file.read_bytes())
        fit = aw.calibrate(folder / held.stem / "ref", folder / held.stem / "hyp", scoring=ENGLISH)
        aw.apply_calibration(fit.calibration, held, folder / "out" / held.name)
        print(held.stem, fit.method, file=sys.stderr)
    for name, kind, files in (("Rev Kaldi", "raw", ctms), ("", "chosen", folder / "out")):
        yield [name, kind, *figures(aw.score_files(references, files, language="en").confidence)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            row
            for name in sys.argv[1:] or [*MODELS, "kaldi"]
            for row in (kaldi(Path(scratch)) if name == "kaldi" else family(name, Path(scratch)))
        ]
    table(["System", "Confidence", "NCE", "AUROC", "AUPRC of errors", "ECE"], rows)
