"""Small stand-ins for the files, models and variables that the manual's examples name."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import torch
import transformers as tf
from helpers import LETTERS, speak, write_audio
from scripted_ctc import ENDINGS, ScriptedModel
from tiny_models import build, build_any, build_encoder

import afterword as aw
from afterword.models.ctc import CTCModel
from afterword.models.sound_features import FRAME, WIDTH
from afterword.recipe import Recipe

RATE = 16_000
SCRIPTED = "facebook/wav2vec2-base-960h"
HUB = {
    "scripted": [SCRIPTED, "nvidia/parakeet-ctc-0.6b", "nvidia/parakeet-tdt-0.6b-v3"],
    "whisper": ["openai/whisper-base", "openai/whisper-small"],
    "wav2vec2": ["openai/whisper-tiny"],  # the manual only trains it, and a CTC model trains quickest
    "encoder": ["facebook/wav2vec2-base"],
    "gpt2": ["openai-community/gpt2", "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"],
}
SAID = [f"take metformin {ending}" for ending in ENDINGS]
HEARD = [text.replace("metformin", "metformen") for text in SAID]


def emissions(number):
    """Even numbers are said clearly. Odd ones are mumbled, so that there are errors to tune on."""
    if number % 2 == 0:
        return speak(LETTERS, f"take metformin {ENDINGS[number % 16]}")
    mumble = dict.fromkeys("qxz", 0.3)
    return speak(LETTERS, mumble, " metform", {"e": 0.6, "i": 0.4}, "n ", mumble)


class Mumbler(ScriptedModel):
    device = torch.device("cpu")

    def pack(self):
        pass

    def log_probs(self, clips):
        return [emissions(len(clip)) for clip in clips]


class Pitch:
    """Stands in for the speaker encoder: each voice is a tone."""

    name, rate, window_seconds = "resemblyzer", RATE, 1.6

    def __init__(self, device):
        pass

    def embed(self, clips):
        return np.array([abs(np.fft.rfft(clip, 8192))[:4096].reshape(32, -1).sum(1) for clip in clips])


class Hum:
    """Stands in for a Piper voice."""

    rate, language, files = RATE, "en", (Path(__file__),)

    def __init__(self, name, threads):
        self.name = name

    def say(self, text, speed, variety=1):
        yield tone(0, int(8000 / speed))


class Waveform:
    """Stands in for the wake-word classifier's encoder."""

    checksum = 0

    def __init__(self, device="cpu"):
        pass

    def __call__(self, samples):
        return torch.tensor(samples, dtype=torch.float32).view(-1, FRAME)[:, :WIDTH]


def ctc_model(name, *options):
    if Path(name).resolve().name != "scripted":
        return CTCModel(name, *options)
    model = Mumbler()
    model.name = name
    return model


PATCHES = {
    "huggingface_hub.constants.HF_HUB_OFFLINE": True,  # a name that is missing from HUB must fail
    "afterword.models.families.CTCModel": ctc_model,
    "afterword.models.resemblyzer.Resemblyzer": Pitch,
    "afterword.models.piper.Voice": Hum,
    "afterword.training.options._MOST_EPOCHS": 1,
    "afterword.training.options._MOST_EPOCHS_FOR_A_HEAD": 1,
    "afterword.voice.wake.classifier.SoundFeatures": Waveform,
    "afterword.voice.wake.examples.SAYINGS": 4,
    "afterword.voice.wake.examples._other_texts": lambda *_: ["other words"],
    "afterword.voice.wake.fitting.SoundFeatures": Waveform,
    "afterword.voice.wake.fitting.SCENES": 4,
    "afterword.voice.wake.fitting.STEPS": 4,
    "afterword.voice.wake.training.FEWEST_NEGATIVE_MINUTES": 0,
}


def tone(voice, length):
    return np.sin(2 * np.pi * (160 + 250 * voice) * np.arange(length, dtype=np.float32) / RATE) / 2


def variables():
    """What the Python examples take as given."""
    lists = [[(heard, -1.0), (said, -1.2)] for said, heard in zip(SAID, HEARD, strict=True)]
    lm, some = aw.NgramModel.train(SAID), [emissions(i) for i in range(len(SAID))]
    decoder = aw.CTCDecoder(LETTERS, lm=lm)
    return {
        **{"aw": aw, "lm": lm, "decoder": decoder, "hypothesis": decoder.decode(some[0])},
        **{"labels": LETTERS, "log_probs": some[1], "logits": some[1], "chunks": np.array_split(some[0], 3)},
        **dict.fromkeys(("dev_log_probs", "many_log_probs"), some),
        **dict.fromkeys(("references", "dev_references", "lines", "after"), SAID),
        **dict.fromkeys(("hypotheses", "before"), HEARD),
        **{"reference": SAID[1], "dev_lists": lists, "one_list_each": [["metformin"]] * len(SAID)},
        **{"speakers": range(16), "accents": ["Irish", "Welsh"] * 8, "contacts": ["Siobhan"]},
        "microphone": np.array_split(tone(0, RATE), 4),
    }


def make_models(folder):
    """A hub name is also a relative path, so each becomes a link to a tiny model."""
    made = folder / "tiny"
    build_any(made, "whisper")
    build_encoder(made, tf.Wav2Vec2ForPreTraining)
    shutil.copytree(build_any(made, "wav2vec2"), made / "scripted")
    tokenizer = build(made, "gpt2")[2]
    tokenizer.chat_template = "{{ messages[-1].content[-8:] }}"
    tokenizer.save_pretrained(made / "gpt2")
    for kind, names in HUB.items():
        for link in (folder / "files" / name for name in names):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(made / kind)


class Files:
    def __init__(self, folder):
        self.folder, self.clips = folder, 0

    def path(self, name):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def lines(self, names, lines):
        text = "".join(f"{json.dumps(line) if isinstance(line, dict) else line}\n" for line in lines).encode()
        for name in names.split():
            self.path(name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)

    def audio(self, names, voice=0, length=RATE):
        for name in names.split():
            self.clips += 1  # no two files are alike
            write_audio(self.path(name), tone(voice, length) * 0.99**self.clips)

    def manifest(self, name, count=2):
        rows, stem = [], Path(name).stem
        for i in range(count):
            self.audio(f"wav/{stem}-{i}.wav", i // 2, 9600 + i)
            row = {"id": f"{stem}-{i}-{i}", "audio": f"wav/{stem}-{i}.wav", "text": SAID[i]}
            rows.append(row | {"speaker": f"{stem}{i // 2}", "gender": "fm"[i % 2]})
        table = [",".join(rows[0]), *(",".join(row.values()) for row in rows)]
        self.lines(name, table if name.endswith(".csv") else rows)
        return rows


def make_recordings(files):
    files.audio("call.wav babble.wav recordings/a.wav calls/a.wav sayings/a.wav lee/a.wav")
    files.audio(" ".join(f"recordings/{name}.wav" for name in "bcdefgh"), 1)
    files.audio("speech/a.wav", 1, 4 * RATE)
    write_audio(files.path("visit.m4a"), np.concatenate([tone(i, 3 * RATE) for i in (0, 1)]), codec="aac")
    files.audio("old/a.wav old/b.wav new/a.wav new/b.wav", length=4000)
    for name in ("general", "read", "calls", "archive", "other-speech"):
        files.manifest(f"{name}.jsonl")
    for name, count in (("calls.csv", 2), ("more.csv", 2), ("train.jsonl", 4), ("labelled.jsonl", 4)):
        files.manifest(name, count)
    files.lines("trials.txt", ["1 train-0.wav train-1.wav", "0 train-0.wav train-2.wav"])
    for name, count in (("dev", 4), ("test", 2)):
        rows = files.manifest(f"{name}.jsonl", count)
        listed = [
            {"id": row["id"], "nbest": [{"text": "take", "score": -1}, {"text": row["text"], "score": -2}]}
            for row in rows
        ]
        files.lines(f"{name}.nbest.jsonl", listed)
    files.lines("lists.jsonl", listed[:1])


def make_transcripts(files):
    for names, texts in (("reference after ours", SAID), ("hypothesis before", HEARD)):
        rows = [
            {"id": f"u{i}", "text": text, "speaker": f"s{i}", "accent": ("Irish", "Welsh")[i % 2]}
            for i, text in enumerate(texts)
        ]
        for name in names.split():
            files.lines(f"{name}.jsonl", rows)
            files.lines(f"{name}.txt", texts)
            files.lines(f"{name}.trn", [f"{text} (s{i}-1)" for i, text in enumerate(texts)])
    files.lines("reference.stm", [f"u{i} A s{i} 0 3 {text}" for i, text in enumerate(SAID)])
    for names, texts in (
        ("after.ctm vendor-a/all.ctm", SAID),
        ("hypothesis.ctm before.ctm dev.ctm new.ctm vendor-b.ctm", HEARD),
    ):
        words = [(i, at, word) for i, text in enumerate(texts) for at, word in enumerate(text.split())]
        files.lines(names, [f"u{i} A {at} 1 {word} {0.6 if at == 1 else 0.9}" for i, at, word in words])
    turn = "SPEAKER visit 1 {} 5 <NA> <NA> {} <NA> <NA>"
    files.lines("reference.rttm b.rttm", [turn.format(0, "a"), turn.format(5, "b")])
    files.lines("hypothesis.rttm a.rttm", [turn.format(0, "a"), turn.format(6, "b")])


def make_texts(files):
    files.lines(
        "notes.txt notes/a.txt letters.txt.gz", [f"Take metformin {each}." for each in ("now", "later")]
    )
    files.lines("sentences.txt held-out.txt", SAID[:2])
    files.lines("drugs.txt", ["metformin"])
    lm = aw.NgramModel.train_files(files.path("notes.txt"))
    for name in ("notes.ngram", "large.ngram", "general.arpa.gz", "4gram.arpa"):
        lm.save(files.path(name))
    fit = aw.calibrate(files.path("reference.stm"), files.path("dev.ctm"), method="platt")
    Recipe(SCRIPTED, lm, (aw.Phrase("metformin"),), calibration=fit.calibration).save(files.path("clinic"))


def make_inputs(folder):
    """Return a folder that holds all of them."""
    make_models(folder)
    files = Files(folder / "files")
    for make in (make_recordings, make_transcripts, make_texts):
        make(files)
    return files.folder


def rate_any_listening_test():
    """What raters do between `listen make` and `listen score`."""
    for key in sorted(Path().glob("*.key.json"), key=lambda path: path.stat().st_mtime_ns):
        clips = json.loads(key.read_text())["clips"]
        pair = [name for name, clip in clips.items() if clip["item"] == next(iter(clips.values()))["item"]]
        Files(Path()).lines("ratings/a.csv", ["rater,a,b,choice", f"r1,{pair[0]},{pair[1]},a"])
