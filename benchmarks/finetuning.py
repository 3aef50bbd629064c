"""Fine-tune whisper-tiny: on accented speech, with MWER on top, on synthetic speech; and time a step.

    python benchmarks/finetuning.py [likelihood] [guarded] [mwer] [forgetting] [clinic] [steps]

The frozen encoder gives the same output in every run, so it is kept between them. The seconds that it took
are added to each run that reuses it.
"""

import hashlib
import json
import sys
import time
from pathlib import Path

import numpy as np
import peft
import torch
import transformers
from common import CACHE, DATA, ROOT, rows_of
from transformers.loss.loss_tdt import tdt_loss

import afterword as aw
from afterword.cli.drawing import draw
from afterword.formats.manifest import read_manifest
from afterword.models.families import load_trainable
from afterword.models.whisper import WhisperModel
from afterword.progress import Progress
from afterword.report.comparisons import difference
from afterword.report.training import finetuning_in_full
from afterword.text.prose import as_prose
from afterword.training.clips import read_clips
from afterword.training.learners.families import learner_for
from afterword.training.learners.paths import moves_of, sum_over_paths
from afterword.training.options import TrainingOptions
from afterword.training.weights import TrainedWeights

MODEL = "openai/whisper-tiny"
OUT, CLINIC, ACCENTS = CACHE / "finetuning", ROOT / "examples/clinic", DATA / "speechocean"
VOICES = ["en_US-ljspeech-medium", "en_US-john-medium"]


class Clock(Progress):
    def __init__(self):
        self.began = time.perf_counter()

    def begin(self, task, *_):
        print(f"{time.perf_counter() - self.began:6.0f} s  {task}", flush=True)

    begin_counting = begin


clock, encode = Clock(), WhisperModel.frames_of


def kept_frames(model, clips):
    found = []
    for clip in clips:
        path = (
            OUT / "frames" / f"{hashlib.sha256(clip.tobytes() + str(model.dtype).encode()).hexdigest()}.npz"
        )
        if path.exists():
            with np.load(path) as kept:
                found.append(kept["frames"])
                clock.began -= float(kept["seconds"])
        else:
            began = time.perf_counter()
            found += encode(model, [clip])
            np.savez(path, frames=found[-1], seconds=time.perf_counter() - began)
    return found


def finetune(name, model=MODEL, **options):
    clock.began = time.perf_counter()
    scoring = aw.ScoringOptions(language="en")
    result = aw.finetune(model, output=OUT / name, scoring=scoring, progress=clock, **options)
    clock.begin("Done")
    draw(finetuning_in_full(result))


def on_accents(name, model=MODEL, **options):
    finetune(name, model, train=ACCENTS / "tune.jsonl", test=ACCENTS / "eval.jsonl", **options)


def guarded():
    rows = rows_of(DATA / "librispeech/tune.jsonl")[::10]
    lines = (json.dumps(row | {"audio": str(DATA / "librispeech" / row["audio"])}) + "\n" for row in rows)
    (OUT / "general.jsonl").write_text("".join(lines))
    on_accents("guarded", general=OUT / "general.jsonl")


def forgetting():
    utterances = read_manifest(DATA / "librispeech/eval.jsonl")[::5]
    models = [MODEL, *filter(Path.exists, (OUT / name for name in ("likelihood", "guarded", "mwer")))]
    references, speakers, first = [u.text for u in utterances], [u.speaker for u in utterances], None
    for model in models:
        texts = [each.text for each in aw.Recognizer.load(model, language="en").transcribe(utterances)]
        result = aw.compare(references, first := first or texts, texts, speakers=speakers, language="en")
        print(f"{Path(model).name}: {result.systems[1].wer:.2%}, {difference(result.pairs[0])}", flush=True)


def clinic():
    sets = {"dev": CLINIC / "dev.jsonl", "test": CLINIC / "test.jsonl"}
    finetune("clinic", text=CLINIC / "notes.txt", voices=VOICES, **sets)


def best_of(times, step):
    spans = []
    for _ in range(times):
        began = time.perf_counter()
        step().sum().backward()
        spans.append(time.perf_counter() - began)
    return min(spans)


def steps():
    """Forward and backward, with adapters on the same layers, and the transducer loss alone."""
    utterances = read_manifest(ACCENTS / "tune.jsonl")[::39]
    model, clips = load_trainable(MODEL, "cpu"), read_clips(utterances, 16000)
    learner, texts = learner_for(model), [model.tokens_of(as_prose(each.text)) for each in utterances]
    TrainedWeights(model.network, TrainingOptions(), False, False)
    heard = learner.hear(clips, ["en"] * len(clips))
    ours = best_of(4, lambda: learner.log_likelihoods(heard, [[each] for each in texts]))
    config = peft.LoraConfig(r=16, lora_alpha=16, target_modules=r".*decoder.*(_proj|fc1|fc2)")
    network = peft.get_peft_model(transformers.AutoModelForSpeechSeq2Seq.from_pretrained(MODEL), config)
    features = transformers.AutoFeatureExtractor.from_pretrained(MODEL)
    mel = features(clips, sampling_rate=16000, return_tensors="pt").input_features
    rows = [torch.tensor([*model.opening("en", "")[1:], *each, model.end]) for each in texts]
    labels = torch.nn.utils.rnn.pad_sequence(rows, True, -100)
    states = (torch.stack([each.states for each in heard]),)
    usual = best_of(2, lambda: network(input_features=mel, labels=labels).loss)
    cached = best_of(3, lambda: network(encoder_outputs=states, labels=labels).loss)
    print(f"A step of {len(clips)}: {ours:.2f} s; transformers {usual:.2f} s, or {cached:.2f} s on frames")

    durations, sizes = [0, 1, 2, 3, 4], (torch.tensor([125]), torch.tensor([40]))
    logits, targets = torch.randn(1, 125, 41, 2 + 5, requires_grad=True), torch.ones(1, 40, dtype=torch.long)
    frames, writes = zip(*(moves := moves_of(durations)), strict=True)

    def our_loss():
        tokens, lasts = logits[0, ..., :2].log_softmax(2), logits[0, ..., 2:].log_softmax(2)
        return sum_over_paths(tokens[..., list(writes)] + lasts[..., list(frames)], moves)

    theirs = best_of(2, lambda: tdt_loss(logits[..., :2], logits[..., 2:], targets, *sizes, 0, durations))
    print(f"TDT, 10 s, 40 tokens: {best_of(3, our_loss) * 1e3:.1f} ms; transformers {theirs * 1e3:.0f} ms")


PARTS = {
    "likelihood": lambda: on_accents("likelihood"),
    "guarded": guarded,
    "mwer": lambda: on_accents("mwer", OUT / "likelihood", objective="mwer"),
    "forgetting": forgetting,
    "clinic": clinic,
    "steps": steps,
}

if __name__ == "__main__":
    (OUT / "frames").mkdir(parents=True, exist_ok=True)
    WhisperModel.frames_of = kept_frames
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
