"""Each way to decode, for each family of model: tuned on `tune`, reported on `eval`.

Give names to run some of it, as in `python families.py whisper speechocean`.
"""

import itertools
import sys
from dataclasses import replace

import numpy as np
from common import DATA, PARAKEET, TDT, WHISPER, books_lm, table

import afterword as aw
from afterword.adapt.spool import Spool
from afterword.formats.manifest import read_manifest
from afterword.metrics.counts import ErrorCounter
from afterword.recipe import Recipe
from afterword.recognizer import load_model
from afterword.search.label_decoder import LabelDecoder
from afterword.search.tuning import Pool

MODELS = {"ctc": PARAKEET, "tdt": TDT, "whisper": WHISPER}
SOURCE_TEXT = DATA / "text" / "librispeech-train-clean-5.text"
TOKENIZER = aw.ScoringOptions("english").tokenizer()
SHALLOW = ["lm", "length", "unknown_word", "unknown_character", "shortfall"]
PROMPT_WORDS = 45  # about all that Whisper's 223 tokens hold


class Split:
    def __init__(self, recognizer, corpus, name, step=1):
        manifest = DATA / corpus / f"{name}{'.biasing' if corpus == 'librispeech' else ''}.jsonl"
        self.rows, self.chunks = read_manifest(manifest)[::step], Spool()
        self.references = [row.text for row in self.rows]
        for chunk in recognizer.listen([replace(row, phrases=()) for row in self.rows], "", None):
            self.chunks.add(chunk)

    def with_lists(self):
        rows = {row.id: row for row in self.rows}
        return (chunk._replace(utterance=rows[chunk.utterance.id]) for chunk in self.chunks)


class NemoScaling:
    """A transducer with NeMo's fusion: blank * (1 + weight), and labels + weight * log(1 - p(blank))."""

    def __init__(self, inner, weight, blank):
        self._inner, self._weight, self._blank = inner, weight, blank

    def __getattr__(self, name):
        return getattr(self._inner, name)

    def begin(self, chunks, prompt):
        return NemoScaling(self._inner.begin(chunks, prompt), self._weight, self._blank)

    def propose(self, *arguments):
        found = self._inner.propose(*arguments)
        is_blank = found.tokens == self._blank
        labels = np.logaddexp.reduce(np.where(is_blank, -np.inf, found.logps), 1, keepdims=True)
        logps = found.logps + self._weight * np.where(is_blank, found.logps, labels)
        order = np.argsort(-logps, 1)
        tokens, logps = (np.take_along_axis(each, order, 1) for each in (found.tokens, logps))
        return found._replace(tokens=tokens, logps=logps)


def texts(transcripts):
    return [each.text for each in transcripts]


def ctc_systems(recognizer, tune, test):
    plain = aw.Recognizer(recognizer.model, Recipe(PARAKEET), beam=64).engine
    yield "Greedy", plain.baselines(test.chunks).greedy
    yield "Beam", texts(plain.transcripts(test.chunks))
    recognizer.engine.tune(tune.chunks, tune.references, TOKENIZER)
    yield "Shallow fusion", texts(recognizer.engine.transcripts(test.chunks))
    if test.rows[0].phrases:
        yield "Lists in the search", texts(plain.transcripts(test.with_lists()))


def label_systems(recognizer, tune, test):
    decoder, model = recognizer.engine.decoder, recognizer.model
    greedy, beam, _ = recognizer.engine.baselines(test.chunks)
    yield from (("Greedy", greedy), ("Beam", texts(beam)))
    errors, start = ErrorCounter(tune.references, TOKENIZER), decoder.weights
    pool = Pool(errors, labels=True)
    for weights in (
        start,
        replace(start, lm=start.lm + 0.2, length=start.length + 0.5, ilm=0.06, source_lm=0.06),
    ):
        pool.add(
            [each.hypothesis for each in decoder.using(weights, all_parts=True).transcripts(tune.chunks, 20)]
        )
    for name, prior in (("Shallow fusion", []), ("Density ratio", ["source_lm"]), ("ILME", ["ilm"])):
        weights = pool.fit(start, SHALLOW + prior)
        print(name, weights, file=sys.stderr)
        yield name, texts(decoder.using(weights).transcripts(test.chunks))
    if model.transduction:
        yield from nemo_and_length_reward(model, recognizer.recipe.lm, errors, tune, test)
    if test.rows[0].phrases:
        yield "Lists in the search", texts(decoder.plain().transcripts(test.with_lists()))
        if not model.transduction:
            yield "Lists as the prompt", prompted(decoder.plain(), test)


def nemo_and_length_reward(model, lm, errors, tune, test):
    """Both from a grid of one size, with no unknown-word costs."""

    def decoder(weight, length):
        scaled = model if length else NemoScaling(model, weight, model.end)
        return LabelDecoder(scaled, lm, aw.Weights(weight, length, 0, 0, 0))

    nemo = [(weight, 0) for weight in (0.03, 0.06, 0.1, 0.2, 0.3, 0.5)]
    rewarded = [(weight, weight * ratio) for weight in (0.1, 0.2, 0.5) for ratio in (4.5, 6.5)]
    for name, grid in (("NeMo's scaling", nemo), ("Length reward", rewarded)):
        made = {
            each: sum(errors.of(list(enumerate(texts(decoder(*each).transcripts(tune.chunks))))))
            for each in grid
        }
        print(name, made, file=sys.stderr)
        yield name, texts(decoder(*min(made, key=made.get)).transcripts(test.chunks))


def prompted(decoder, test):
    """The list does not fit, so the prompt holds the utterance's rare words and some of the distractors."""
    found = []
    for _, group in itertools.groupby(test.with_lists(), lambda chunk: chunk.utterance.id):
        chunks = list(group)
        row = chunks[0].utterance
        distractors = [word for word in row.phrases if word not in row.keywords]
        words = sorted([*row.keywords, *distractors][:PROMPT_WORDS])
        decoder.prompt = ", ".join(words).lower()
        found += texts(
            decoder.transcripts(chunk._replace(utterance=replace(row, phrases=())) for chunk in chunks)
        )
    return found


def report(family, corpus, model):
    in_books = corpus == "librispeech"
    lm = books_lm() if in_books else aw.NgramModel.train_files([DATA / corpus / "domain.txt"])
    source = aw.NgramModel.train_files([SOURCE_TEXT], 2)
    recognizer = aw.Recognizer(model, Recipe(model.name, lm, source_lm=source), "en")
    tune = Split(recognizer, corpus, "tune", 2 if in_books and family == "whisper" else 1)
    test = Split(recognizer, corpus, "eval")
    options = {"normalizer": "english", "speakers": [row.speaker for row in test.rows]}
    if in_books:
        options["keywords"] = [row.keywords for row in test.rows]
    rows, greedy = [], None
    for name, found in (ctc_systems if family == "ctc" else label_systems)(recognizer, tune, test):
        greedy = greedy or found
        both = aw.compare(test.references, greedy, found, **options)
        own, words = both.systems[1], both.systems[1].keywords
        low, high = both.interval.low * 100, both.interval.high * 100
        rows.append(
            [
                name,
                f"{own.wer * 100:.2f} ({own.interval.low * 100:.1f} to {own.interval.high * 100:.1f})",
                f"{both.difference * 100:+.2f} ({low:+.2f} to {high:+.2f})",
                both.verdict,
                *([f"{words.b_wer * 100:.2f}", f"{words.u_wer * 100:.2f}"] if words else ["", ""]),
            ]
        )
        print(rows[-1], file=sys.stderr, flush=True)
    print(model.name, corpus)
    table(["Decoding", "WER", "Against greedy", "Verdict", "B-WER", "U-WER"], rows)


if __name__ == "__main__":
    for family in [name for name in MODELS if name in sys.argv] or MODELS:
        model = load_model(MODELS[family], "auto")
        corpora = ("speechocean", "librispeech")
        for corpus in [name for name in corpora if name in sys.argv] or corpora:
            report(family, corpus, model)
