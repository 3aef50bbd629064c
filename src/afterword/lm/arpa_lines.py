"""The lines of an ARPA section, parsed and printed by compiled code: a model has tens of millions."""

import numpy as np

from afterword.compiled import hot, item, kernel
from afterword.lm.listing import Listed
from afterword.lm.spellings import Bytes, Spellings, slot_of, spells
from afterword.lm.vocabulary import IMPOSSIBLE, LN10

MALFORMED, UNLISTED_WORD = 1, 2
NUMBER_BYTES = 24  # room enough for one printed number and its separator

_TAB, _NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO = b"\t\n +-.0"
_E, _I = b"ei"
_LOWER_CASE = 0x20
_READER, _WRITER = "the ARPA reader", "the ARPA writer"
_ABSURDLY_HIGH = 20.0  # back-offs can be positive, but only damage gives this


@hot
def _field(data: Bytes, at: int) -> tuple[int, int]:
    """Return the bounds of the line's next field, which are equal at the end of the line."""
    while at < len(data) and item(data, at) <= _SPACE and item(data, at) != _NEWLINE:
        at += 1
    end = at
    while end < len(data) and item(data, end) > _SPACE:
        end += 1
    return at, end


@hot
def _number(data: Bytes, at: int, end: int) -> float:
    """Parse a log10 value into a natural log, or NaN."""
    sign = -1.0 if item(data, at) == _MINUS else 1.0
    at += item(data, at) == _MINUS or item(data, at) == _PLUS
    if sign < 0 and at < end and item(data, at) | _LOWER_CASE == _I:
        return IMPOSSIBLE * LN10
    value, scale, digits, fraction = 0.0, 1.0, 0, False
    while at < end and (0 <= item(data, at) - _ZERO <= 9 or (item(data, at) == _POINT and not fraction)):
        if item(data, at) == _POINT:
            fraction = True
        else:
            value, digits = value * 10 + (item(data, at) - _ZERO), digits + 1
            scale *= 10.0 if fraction else 1.0
        at += 1
    if at + 1 < end and item(data, at) | _LOWER_CASE == _E:
        direction = -1.0 if item(data, at + 1) == _MINUS else 1.0
        at += 1 + (item(data, at + 1) == _MINUS or item(data, at + 1) == _PLUS)
        exponent = 0.0
        while at < end and 0 <= item(data, at) - _ZERO <= 9:
            exponent, at = exponent * 10 + (item(data, at) - _ZERO), at + 1
        value *= 10.0 ** (direction * exponent)
    log10 = sign * value / scale
    return log10 * LN10 if at == end and digits and -1e6 < log10 < _ABSURDLY_HIGH else np.nan


@kernel(_READER)
def parse(data: Bytes, spellings: Spellings, listed: Listed) -> tuple[int, int, int]:
    """Parse lines into `listed`, which has room. Return the rows, and a fault (or 0) with its offset."""
    (ngrams, logp, backoff), at, row = listed, 0, 0
    while at < len(data):
        at, end = _field(data, at)
        if at < end:
            logp[row] = _number(data, at, end)
            for k in range(ngrams.shape[1]):
                at, end = _field(data, end)
                ngrams[row, k] = ngrams[row - 1, k] if row else 0  # files are sorted, so words repeat
                if not spells(spellings, ngrams[row, k], data, at, end):
                    ngrams[row, k] = spellings.slots[slot_of(spellings, data, at, end)] - 1
                if ngrams[row, k] < 0:
                    return row, UNLISTED_WORD if at < end else MALFORMED, at
            at, end = _field(data, end)
            backoff[row] = _number(data, at, end) if at < end else 0.0
            at, end = _field(data, end)
            if at < end or np.isnan(logp[row] + backoff[row]):
                return row, MALFORMED, at
            row += 1
        at += 1
    return row, 0, at


@hot
def _print_number(out: Bytes, at: int, log: float) -> int:
    """Print a natural log as log10 with seven decimals."""
    scaled = int(min(1e6, abs(log) / LN10) * 1e7 + 0.5)
    if log < 0 and scaled:
        out[at] = _MINUS
        at += 1
    width = 9
    while scaled >= 10 ** (width - 1):
        width += 1
    for i in range(width - 1, -1, -1):
        if i == width - 8:
            out[at + i] = _POINT
        else:
            out[at + i] = _ZERO + scaled % 10
            scaled //= 10
    return at + width


@kernel(_WRITER)
def print_lines(spellings: Spellings, listed: Listed, with_backoff: bool, out: Bytes) -> int:
    """Print one line per n-gram into `out`, and return their length."""
    (ngrams, logp, backoff), at = listed, 0
    for row in range(len(logp)):
        at = _print_number(out, at, logp[row])
        for k in range(ngrams.shape[1]):
            out[at] = _SPACE if k else _TAB
            for i in range(spellings.starts[ngrams[row, k]], spellings.starts[ngrams[row, k] + 1] - 1):
                at += 1
                out[at] = spellings.text[i]
            at += 1
        if with_backoff:
            out[at] = _TAB
            at = _print_number(out, at + 1, backoff[row])
        out[at] = _NEWLINE
        at += 1
    return at
