"""A transducer and an attention model whose probabilities the tests write out."""

import string

import numpy as np

from afterword import Utterance
from afterword.records import Chunk
from afterword.search.label_decoder import LabelDecoder
from afterword.search.protocols import Proposals, Transduction


class Scripted:
    """`rule(tokens so far, frame)` gives the next tokens' probabilities. None is the blank or the end."""

    frame_seconds = 0.08

    def __init__(self, texts, rule, transducer=False):
        self.texts, self.rule, self.end = [*texts, None], rule, len(texts)
        self.labels = [*texts, "<end>"]
        self.transduction = Transduction((), 5) if transducer else None

    def batch_size(self, beam):
        return 4

    def most_tokens(self, prompt):
        return 200

    def begin(self, chunks, prompt):
        self.prefixes = [()] * len(chunks)
        return self

    def extend(self, parents, tokens):
        self.prefixes += [(*self.prefixes[p], self.texts[t]) for p, t in zip(parents, tokens, strict=True)]

    def propose(self, prefixes, utterances, frames, count):
        rows = np.full((len(prefixes), len(self.texts)), 1e-12)
        for row, prefix, frame in zip(rows, prefixes, frames, strict=True):
            for text, share in self.rule(self.prefixes[prefix], frame).items():
                row[self.texts.index(text)] = share
        logps = np.log(rows / rows.sum(1, keepdims=True)).astype(np.float32)
        tokens = np.argsort(-logps, 1, kind="stable")[:, :count]
        return Proposals(tokens, np.take_along_axis(logps, tokens, 1), logps[:, :0])

    def attention(self, utterance, prefixes, frames):
        return None


def either(transcripts, transducer=False):
    """A model that says one of these, with their probabilities. A bar separates tokens."""
    options = {(*text.split("|"), None): share for text, share in transcripts.items()}

    def rule(said, frame):
        if transducer and frame != len(said):  # one token a frame
            return {None: 1.0}
        shares = {}
        for tokens, share in options.items():
            if tokens[: len(said)] == said:
                shares[tokens[len(said)]] = shares.get(tokens[len(said)], 0) + share
        return shares or {None: 1.0}

    return Scripted(
        sorted({*string.ascii_lowercase, *(token for tokens in options for token in tokens[:-1])}),
        rule,
        transducer,
    )


def decode(model, lm=None, phrases=(), *, seconds=0.6, frames=20, nbest=1, speech=1.0, **settings):
    chunk = Chunk(
        Utterance("u", phrases=phrases), np.zeros((frames, 1)), True, None, 0.0, seconds, [speech] * 20
    )
    (found,) = LabelDecoder(model, lm, **settings).transcripts([chunk], nbest)
    return found.hypothesis
