"""Every command and its Python call, on a tiny input, a usual one and ten times that.

Arguments choose cases by the start of their names, or all of a kind: `text` or `audio`.
"""

import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import wide_inputs as inputs
from common import WAV2VEC2, table

import afterword as aw

SIZES = ("tiny", "usual", "large")
WHISPER = "openai/whisper-tiny"


def text_cases(f, out):
    """Name: the command's arguments, and the same from Python. `f` makes the inputs of one size."""
    english = aw.ScoringOptions(language="en")
    load = aw.NgramModel.load
    return {
        "score": lambda: (
            ["score", f.reference, f.systems[0], "--language", "en", "--by", "shift"],
            lambda: aw.score_files(f.reference, f.systems[0], language="en", by=["shift"]),
        ),
        "score --report": lambda: (
            ["score", f.reference, f.systems[0], "--report", out / "r.html"],
            lambda: aw.write_report(aw.score_files(f.reference, f.systems[0]), out / "r.html"),
        ),
        "score, STM and CTM": lambda: (
            ["score", f.stm, f.ctms[0]],
            lambda: aw.score_files(f.stm, f.ctms[0]),
        ),
        "score, RTTM": lambda: (
            ["score", *f.rttms, "--collar", 0.25],
            lambda: aw.score_files(*f.rttms, collar=0.25),
        ),
        "score --metric tcpwer": lambda: (
            ["score", f.stm, f.heard_stm, "--metric", "tcpwer"],
            lambda: aw.score_files(f.stm, f.heard_stm, metric="tcpwer"),
        ),
        "compare": lambda: (
            ["compare", f.reference, *f.systems[:2]],
            lambda: aw.compare_files(f.reference, *f.systems[:2]),
        ),
        "normalize": lambda: (
            ["normalize", f.sentences, "--language", "en", "-o", out / "n.txt"],
            lambda: aw.normalize(f.sentences.read_text().splitlines(), language="en"),
        ),
        "combine": lambda: (
            ["combine", *f.systems, "-o", out / "c.jsonl"],
            lambda: aw.combine_files(*f.systems, output=out / "c.jsonl"),
        ),
        "calibrate": lambda: (
            ["calibrate", f.stm, f.ctms[0], "--language", "en", "-o", out / "c.json"],
            lambda: aw.calibrate(f.stm, f.ctms[0], out / "c.json", scoring=english),
        ),
        "calibrate --apply": lambda: (
            ["calibrate", "--apply", f.calibration, f.ctms[1], "-o", out / "c.ctm"],
            lambda: aw.apply_calibration(f.calibration, f.ctms[1], out / "c.ctm"),
        ),
        "rescore": lambda: (
            ["rescore", f.nbest, "--lm", f.usual.lm, "-o", out / "r.jsonl"],
            lambda: aw.rescore_files(f.nbest, out / "r.jsonl", lm=f.usual.lm),
        ),
        "lm train": lambda: (
            ["lm", "train", f.prose, "-o", out / "m.ngram"],
            lambda: aw.NgramModel.train_files([f.prose], output=out / "m.ngram"),
        ),
        "lm convert, to ARPA": lambda: (
            ["lm", "convert", f.lm, "-o", out / "m.arpa"],
            lambda: load(f.lm).save(out / "m.arpa"),
        ),
        "lm convert, from ARPA": lambda: (
            ["lm", "convert", f.arpa, "-o", out / "m.ngram"],
            lambda: load(f.arpa).save(out / "m.ngram"),
        ),
        "lm mix": lambda: (
            ["lm", "mix", f.lm, f.tiny.lm, "--dev", f.tiny.sentences, "-o", out / "m.ngram"],
            lambda: aw.mix_lms([load(f.lm), load(f.tiny.lm)], dev_files=[f.tiny.sentences]).model.save(
                out / "m.ngram"
            ),
        ),
        "lm prune": lambda: (
            ["lm", "prune", f.lm, "--threshold", 1e-7, "-o", out / "m.ngram"],
            lambda: aw.prune_lm(load(f.lm), threshold=1e-7).save(out / "m.ngram"),
        ),
        "lm perplexity": lambda: (
            ["lm", "perplexity", f.usual.lm, f.prose],
            lambda: load(f.usual.lm).perplexity_of_files([f.prose]),
        ),
    }


def audio_cases(f, out):
    def rate():
        key, ratings = f.listening_test
        return ["listen", "score", key, ratings], lambda: aw.score_listening_test(key, ratings)

    return {
        "transcribe, CTC": lambda: (
            ["transcribe", f.clips, "--model", WAV2VEC2, "--lm", f.usual.lm, "-o", out / "t.jsonl"],
            lambda: aw.transcribe_files(f.clips, out / "t.jsonl", model=WAV2VEC2, lm=f.usual.lm),
        ),
        "transcribe, Whisper": lambda: (
            ["transcribe", f.recording, "--model", WHISPER, "-o", out / "t.srt"],
            lambda: aw.transcribe_files(f.recording, out / "t.srt", model=WHISPER),
        ),
        "adapt": lambda: (
            [
                *("adapt", "--model", WAV2VEC2, "--text", f.usual.prose),
                *("--dev", f.clips, "--test", f.other_clips, "-o", out / "recipe"),
            ],
            lambda: aw.adapt_model(
                WAV2VEC2, text=[f.usual.prose], dev=f.clips, test=f.other_clips, output=out / "recipe"
            ),
        ),
        "evaluate": lambda: (
            ["evaluate", f.clips, "--model", WAV2VEC2, "-o", out / "evaluation"],
            lambda: aw.evaluate([f.clips], [WAV2VEC2], output=out / "evaluation"),
        ),
        "finetune": lambda: (
            [
                *("finetune", "--model", WHISPER, "--language", "en", "--epochs", 1),
                *("--train", f.clips, "--dev", f.other_clips, "-o", out / "tuned"),
            ],
            lambda: aw.finetune(
                WHISPER,
                train=[f.clips],
                dev=f.other_clips,
                epochs=1,
                scoring=aw.ScoringOptions(language="en"),
                output=out / "tuned",
            ),
        ),
        "diarize": lambda: (
            ["diarize", f.recording, "-o", out / "d.rttm"],
            lambda: aw.diarize(f.recording, out / "d.rttm"),
        ),
        "speaker enroll": lambda: (
            ["speaker", "enroll", f.clips, "-o", out / "v.json"],
            lambda: aw.enroll(f.clips, out / "v.json"),
        ),
        "speaker identify": lambda: (
            ["speaker", "identify", f.clips, "--prints", f.usual.prints],
            lambda: aw.identify(f.clips, f.usual.prints),
        ),
        "speaker verify": lambda: (
            ["speaker", "verify", f.clips, "--prints", f.usual.prints, "--name", f.usual.first_speaker],
            lambda: aw.verify(f.clips, f.usual.prints, name=f.usual.first_speaker),
        ),
        "wake": lambda: (
            ["wake", "smart mirror", f.recording, "--model", WAV2VEC2],
            lambda: aw.WakeWord("smart mirror", model=WAV2VEC2).find(f.recording),
        ),
        "language": lambda: (
            ["language", f.clips, "--model", WHISPER],
            lambda: aw.detect_language(f.clips, model=WHISPER),
        ),
        "speak": lambda: (
            ["speak", "--from", f.clips, "-o", out / "spoken"],
            lambda: aw.speak_corpus(f.clips, out / "spoken"),
        ),
        "listen check": lambda: (
            ["listen", "check", f.clips, "--model", WAV2VEC2],
            lambda: aw.round_trip(f.clips, model=WAV2VEC2),
        ),
        "listen make": lambda: (
            ["listen", "make", f.clips, "-o", out / "test"],
            lambda: aw.make_listening_test([f.clips], out / "test"),
        ),
        "listen score": rate,
    }


def seconds_of(run, out):
    """Into an empty folder, as finished work would be reused."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def command(arguments):
    done = subprocess.run([sys.executable, "-m", "afterword", *map(str, arguments)], capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())


def row(cases, name, out):
    commands, calls = [], []
    for size in SIZES:
        arguments, call = cases(inputs.of(size), out)[name]()
        if size == "tiny":  # downloads, compiles and imports
            seconds_of(call, out)
        commands.append(seconds_of(lambda arguments=arguments: command(arguments), out))
        calls.append(seconds_of(call, out))
    return [f"`{name}`", *(f"{each:.2f}" for each in commands), *(f"{each:.3g}" for each in calls)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", aw.AfterwordWarning)
    wanted = tuple(sys.argv[1:]) or ("",)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        print(f"--help: {min(seconds_of(lambda: command(['--help']), out) for _ in range(5)):.2f} s\n")
        for kind, cases in (("text", text_cases), ("audio", audio_cases)):
            names = [name for name in cases(None, out) if kind in wanted or name.startswith(wanted)]
            headings = [kind, *SIZES, *(f"Python, {size}" for size in SIZES)]
            if names:
                table(headings, (row(cases, name, out) for name in names))
