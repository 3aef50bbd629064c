"""A CTC search that is fed as the audio arrives, and can be asked what it has so far."""

from typing import Any

import numpy as np

from afterword.compiled import Records
from afterword.fusion.phrases import PhraseList
from afterword.records import Hypothesis, Partial, Word
from afterword.search.results import UNSEEN_BREAK
from afterword.search.session import NbestSession, Session

_BREAKS = (b" ", UNSEEN_BREAK.encode())


class Stream:
    """One utterance, fed in chunks of any size. The result is that of decoding it all at once."""

    def __init__(self, session: Session | NbestSession, phrases: PhraseList, start: float) -> None:
        self._session, self._phrases, self._start = session, phrases, start
        self._best = session.best if isinstance(session, NbestSession) else session
        self._writing = self._best.writing(phrases)
        self._stable = ""
        self._words: tuple[Word, ...] = ()  # the stable ones
        self._since = 0  # the frame at which the rest starts

    def feed(self, log_probs: Any) -> None:
        self._session.run([log_probs], [self._phrases], finish=False)

    def partial(self) -> Partial:
        """Return the best text so far. Only what is not yet stable is worked out again."""
        tokens, shared = self._best.peek(self._since)
        if cut := self._last_cut(tokens, shared):
            self._stable, self._words = self._followed_by(tokens[:cut])
            tokens, self._since = tokens[cut:], int(tokens[cut]["start"])
        text, words = self._followed_by(tokens)
        return Partial(text, self._stable, words, len(self._words))

    def finish(self) -> Hypothesis:
        """End the utterance. The stream is then ready for another."""
        nothing = np.empty((0, self._best.width), np.float32)
        if isinstance(self._session, NbestSession):
            self._session.promised = self._stable
        self._stable, self._words, self._since = "", (), 0
        return self._session.run([nothing], [self._phrases], finish=True, start=self._start)[0]

    def _last_cut(self, tokens: Records, shared: int) -> int:
        """Return the last shared token that opens a gap between words, with no phrase that may span it."""
        texts = self._bytes_of(tokens[:shared])
        for cut in range(shared - 1, 0, -1):
            before = b"".join(texts[:cut]) if texts[cut].startswith(_BREAKS) else b""
            if (
                before
                and not before.endswith(_BREAKS)
                and not self._may_join(tokens[:cut], tokens[cut:shared])
            ):
                return cut
        return 0

    def _may_join(self, *sides: Records) -> bool:
        if not self._writing.rewriters:
            return False
        plain = self._writing._replace(rewriters=(), allowed=())
        lines = [" ".join(word.word for word in self._best.spell(side, plain, 0).words) for side in sides]
        return any(each.may_span(*lines) for each in self._writing.rewriters)

    def _followed_by(self, tokens: Records) -> tuple[str, tuple[Word, ...]]:
        more = self._best.spell(tokens, self._writing, self._start)
        spaced = b"".join(self._bytes_of(tokens)).lstrip(_BREAKS[1]).startswith(b" ")
        return self._stable + " " * bool(
            spaced and self._stable and more.text
        ) + more.text, self._words + more.words

    def _bytes_of(self, tokens: Records) -> list[bytes]:
        text, starts = self._best.surface.text, self._best.surface.starts
        return [text[starts[token] : starts[token + 1]].tobytes() for token in tokens["token"].tolist()]
