"""Seeded training text in the shapes of two well-known data sets.

Rows are built as byte matrices in which 0 is a gap, because formatting them one at a time in
Python would take minutes. Labels follow a hidden linear model, so that a loss means something.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Text = NDArray[np.uint8]
Integers = NDArray[np.int64]
Reals = NDArray[np.float64]

DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


def literal(text: str, rows: int) -> Text:
    return np.tile(np.frombuffer(text.encode(), np.uint8), (rows, 1))


def number(values: Integers, width: int, base: int = 10, padded: bool = False) -> Text:
    shifted = values.astype(np.uint32)[:, None] // base ** np.arange(width, dtype=np.uint32)[::-1]
    text: Text = DIGITS[shifted % base]
    if not padded:
        text[:, :-1] *= shifted[:, :-1] > 0
    return text


def labels(random: np.random.Generator, scores: Reals) -> Text:
    negative = random.logistic(size=len(scores)) > scores
    return np.hstack([literal("-", len(scores)) * negative[:, None], literal("1", len(scores))])


def skewed(random: np.random.Generator, limit: int, count: int) -> Integers:
    """Numbers from 1 to below `limit`, with chances that fall as in Zipf's law."""
    return (float(limit) ** random.random(count)).astype(np.int64)


def squeeze(text: Text) -> bytes:
    kept: Text = text[text != 0]
    return kept.tobytes()


def clicks(size: int) -> Iterator[bytes]:
    """Like Criteo's click logs: 13 counts, a fifth of them missing, and 26 hashed categories."""
    random = np.random.default_rng(1)
    effects = random.normal(0, 0.3, 1 << 16)
    rows = 10_000
    while size > 0:
        scores = np.full(rows, -1.0)
        parts = [literal(" |i", rows)]
        for field in range(13):
            counts = skewed(random, 10 ** (1 + field % 4), rows)
            present = random.random(rows) < 0.8
            scores += effects[field] * present * counts / 10 ** (1 + field % 4)
            text = np.hstack([literal(f" I{field + 1}:", rows), number(counts, 4)])
            parts.append(text * present[:, None])
        parts.append(literal(" |c", rows))
        for field in range(26):
            category = skewed(random, 10 ** (1 + field % 6), rows) * 26 + field
            hashed = category * 2654435761 % (1 << 32)
            scores += effects[hashed >> 16]
            parts += [literal(" ", rows), number(hashed, 8, base=16, padded=True)]
        piece = squeeze(np.hstack([labels(random, scores), *parts, literal("\n", rows)]))
        size -= len(piece)
        yield piece


def sparse(size: int) -> Iterator[bytes]:
    """Like RCV1: about 75 of 47,236 numbered terms, in rows of unit length with 8 digits."""
    random = np.random.default_rng(2)
    vocabulary = 47_236
    effects = random.normal(0, 3, vocabulary)
    rows = 2_000
    while size > 0:
        lengths = np.clip(random.lognormal(4.3, 0.7, rows), 5, 800).astype(np.int64)
        cells = np.repeat(np.arange(rows), lengths) * vocabulary
        row, term = np.divmod(np.unique(cells + skewed(random, vocabulary, len(cells))), vocabulary)
        values = np.log(term + 2) * random.uniform(0.5, 2, len(term))
        values /= np.sqrt(np.bincount(row, values**2))[row]
        scores = np.bincount(row, values * effects[term]).astype(np.float64)
        exponents = -np.floor(np.log10(values)).astype(np.int64)
        digits = number((values * 10.0 ** (exponents + 7)).astype(np.int64), 8, padded=True)
        count = len(term)
        first = np.diff(row, prepend=-1) != 0
        parts = [
            np.hstack([labels(random, scores), literal(" |f", rows)])[row] * first[:, None],
            *(literal(" ", count), number(term, 5), literal(":", count)),
            *(digits[:, :1], literal(".", count), digits[:, 1:]),
            *(literal("e-", count), number(exponents, 2, padded=True)),
            literal("\n", count) * np.roll(first, -1)[:, None],
        ]
        piece = squeeze(np.hstack(parts))
        size -= len(piece)
        yield piece
