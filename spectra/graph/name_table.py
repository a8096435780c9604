"""One rank's distinct names, each with a code that counts from 0 in order of first appearance."""

from typing import NamedTuple

import numpy as np

from spectra.compiled import (
    Array,
    Bytes,
    Flags,
    Hashes,
    Indices,
    Longs,
    Out,
    helper,
    kernel,
    prefetcher,
)
from spectra.parallel.columns import Column, Text, is_text, text_from, text_parts
from spectra.parallel.ownership import INDEX_LIMIT

WORD = 8  # bytes are read a word at a time, so buffers are padded by this much
_STEP = 1 << 16  # names looked up at a time: the table grows by no more than they can need
_AHEAD = 8  # names between the three cache misses of a look-up
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_prefetch = prefetcher()


@helper
def word_at(data: Bytes, start: int) -> np.uint64:
    """Eight bytes, the first one lowest. LLVM makes this a single load."""
    word = np.uint64(0)
    for k in range(WORD):
        word |= np.uint64(data[np.uint64(start + k)]) << np.uint64(8 * k)
    return word


@helper
def _word_before(data: Bytes, start: int, stop: int) -> np.uint64:
    """The word at `start`, less any bytes from `stop` on."""
    return word_at(data, start) << np.uint64(8 * max(0, start + WORD - stop))


@helper
def _are_equal(data: Bytes, start: int, known: Bytes, first: int, size: int) -> bool:
    at = 0
    while at + WORD <= size:
        if word_at(data, start + at) != word_at(known, first + at):
            return False
        at += WORD
    return at == size or bool(
        _word_before(data, start + at, start + size)
        == _word_before(known, first + at, first + size)
    )


@helper
def _mixed(state: np.uint64, word: np.uint64) -> np.uint64:
    state = (state ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> _HALF)


@kernel
def _hash(data: Bytes, starts: Longs, stops: Longs, hashes: Out[Hashes]) -> None:
    for k in range(len(starts)):
        at, stop = starts[k], stops[k]
        mixed = np.uint64(stop - at)
        while at + WORD <= stop:
            mixed, at = _mixed(mixed, word_at(data, at)), at + WORD
        if at < stop:
            mixed = _mixed(mixed, _word_before(data, at, stop))
        hashes[k] = mixed * np.uint64(0xBF58476D1CE4E5B9)


@helper
def _home(slots: Hashes, hashed: np.uint64) -> np.uint64:
    return ((hashed >> _HALF) * np.uint64(len(slots))) >> _HALF


@helper
def _after(slots: Hashes, slot: np.uint64) -> np.uint64:
    return np.uint64(0 if slot + np.uint64(1) == len(slots) else slot + np.uint64(1))


@helper
def _likely_code(slots: Hashes, hashed: np.uint64) -> np.uint64:
    return max(slots[_home(slots, hashed)] & _LOW_HALF, np.uint64(1)) - np.uint64(1)


@kernel
def _refill(old: Hashes, slots: Out[Hashes]) -> None:
    for entry in old:
        if entry:
            slot = _home(slots, entry)
            while slots[slot]:
                slot = _after(slots, slot)
            slots[slot] = entry


@kernel
def _intern(
    data: Bytes,
    starts: Longs,
    stops: Longs,
    hashes: Hashes,
    slots: Out[Hashes],
    offsets: Out[Longs],
    known: Out[Bytes],
    count: int,
    codes: Out[Indices],
) -> int:
    """Linear probing. A slot holds the high half of a hash, and a code plus 1 in its low half.

    Returns the new count.
    """
    for k in range(len(starts)):
        if k + 3 * _AHEAD < len(starts):
            _prefetch(slots, _home(slots, hashes[k + 3 * _AHEAD]))
            _prefetch(offsets, _likely_code(slots, hashes[k + 2 * _AHEAD]))
            soon = offsets[_likely_code(slots, hashes[k + _AHEAD])]
            _prefetch(known, soon)
            _prefetch(known, soon + stops[k + _AHEAD] - starts[k + _AHEAD])
        start, size = starts[k], stops[k] - starts[k]
        slot = _home(slots, hashes[k])
        while slots[slot]:
            code = np.int64(slots[slot] & _LOW_HALF) - 1
            first = offsets[code]
            is_like = (slots[slot] ^ hashes[k]) <= _LOW_HALF and offsets[code + 1] - first == size
            if is_like and _are_equal(data, start, known, first, size):
                break
            slot = _after(slots, slot)
        if not slots[slot]:
            first = offsets[count]
            for at in range(size):
                known[np.uint64(first + at)] = data[np.uint64(start + at)]
            count += 1
            offsets[count] = first + size
            slots[slot] = (hashes[k] & ~_LOW_HALF) | np.uint64(count)
        codes[k] = (slots[slot] & _LOW_HALF) - np.uint64(1)
    return count


@kernel
def _parse_integers(offsets: Longs, data: Bytes, values: Out[Longs], exact: Out[Flags]) -> None:
    for k in range(len(values)):
        start, stop = offsets[k], offsets[k + 1]
        negative = start < stop and data[start] == 45
        start += negative
        if not 0 < stop - start <= 19 or (data[start] == 48 and (negative or stop - start > 1)):
            continue
        size = np.uint64(0)
        while start < stop and 48 <= data[start] <= 57:
            size = size * np.uint64(10) + np.uint64(data[start] - 48)
            start += 1
        exact[k] = start == stop and size - np.uint64(negative) < np.uint64(1 << 63)
        values[k] = -np.int64(size) if negative else np.int64(size)


def integers_in(text: Text) -> tuple[Longs, Flags]:
    """Each name's value, and whether it is an int64 as that would be printed: 7 is, 007 is not."""
    values, exact = np.zeros(len(text), np.int64), np.zeros(len(text), np.bool_)
    _parse_integers(*text_parts(text), values, exact)
    return values, exact


def narrowed(names: Column) -> Column:
    """Integers if every name is one, and otherwise the same text."""
    if not is_text(names) or not integers_in(names[:1])[1].all():
        return names
    values, exact = integers_in(names)
    return values if exact.all() else names


class _Keys(NamedTuple):
    """Names as runs of bytes: text as UTF-8, an integer as its own 8 bytes."""

    data: Bytes
    starts: Longs
    stops: Longs

    @classmethod
    def of(cls, *columns: Column) -> "_Keys":
        """Row by row, and within a row column by column."""
        pieces, size = [], 0
        starts, stops = np.empty((2, len(columns[0]), len(columns)), np.int64)
        for k, column in enumerate(columns):
            if is_text(column):
                offsets, data = text_parts(column)
            else:
                data = np.ascontiguousarray(column, np.int64).view(np.uint8)
                offsets = np.arange(0, len(data) + 1, WORD)
            starts[:, k], stops[:, k] = offsets[:-1] + size, offsets[1:] + size
            pieces.append(data)
            size += len(data)
        return cls(
            np.concatenate([*pieces, np.zeros(WORD, np.uint8)]), starts.ravel(), stops.ravel()
        )

    def hashes(self) -> Hashes:
        hashes = np.empty(len(self.starts), np.uint64)
        _hash(*self, hashes)
        return hashes


def ranks_for(names: Column, rank_count: int) -> Indices:
    """A rank for each name, the same wherever it is asked for."""
    ranks = np.empty(len(names), np.uint32)
    for start in range(0, len(names), _STEP):
        hashes = _Keys.of(names[start : start + _STEP]).hashes()
        # Not the high half: a rank's table would get hashes from one corner only.
        ranks[start : start + _STEP] = ((hashes & _LOW_HALF) * np.uint64(rank_count)) >> _HALF
    return ranks


def _with_room(array: Array, used: int, needed: int) -> Array:
    if needed <= len(array):
        return array
    larger = np.zeros(2 * needed, array.dtype)  # pages cost nothing until they are written
    larger[:used] = array[:used]
    return larger


class NameTable:
    """A hash table of either text or integers: the name's bytes, and 19 to 29 more."""

    def __init__(self, holds_text: bool) -> None:
        self.holds_text = holds_text
        self.count = 0
        self._slots = np.zeros(1, np.uint64)
        self._offsets = np.zeros(1, np.int64)
        self._known = np.zeros(WORD, np.uint8)

    def codes(self, *columns: Column) -> list[Indices]:
        """The codes of each column's names. New ones are added row by row."""
        codes = np.empty((len(columns[0]), len(columns)), np.uint32)
        for start in range(0, len(codes), _STEP):
            keys = _Keys.of(*(column[start : start + _STEP] for column in columns))
            self._make_room(keys)
            table = self._slots, self._offsets, self._known
            found = codes[start : start + _STEP].ravel()
            self.count = _intern(*keys, keys.hashes(), *table, self.count, found)
        return list(codes.T)

    def _make_room(self, keys: _Keys) -> None:
        if self.count > INDEX_LIMIT:  # no InputError: the other ranks do not know of it
            raise OverflowError(f"one rank has met more than {INDEX_LIMIT:,} names")
        most, size = self.count + len(keys.starts), int(self._offsets[self.count])
        self._offsets = _with_room(self._offsets, self.count + 1, most + 1)
        self._known = _with_room(self._known, size, size + len(keys.data))
        if 4 * most > 3 * len(self._slots):
            old, self._slots = self._slots, np.zeros(min(8 * most // 3 + 1, 2**32), np.uint64)
            _refill(old, self._slots)

    def names(self) -> Column:
        """The names, by code."""
        offsets = self._offsets[: self.count + 1]
        data = self._known[: offsets[-1]]
        return text_from(offsets, data) if self.holds_text else data.view(np.int64)
