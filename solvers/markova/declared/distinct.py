"""Finds the distinct columns of an array."""

from typing import Any

import numpy as np

from markova.compiled import kernel
from markova.types import Floats, Indices


class Distinct:
    """Numbers the distinct columns that it is shown, in order of first appearance."""

    def __init__(self, height: int) -> None:
        self.count = 0
        self._keys, self._slots = np.empty((0, height), np.uint64), np.empty(0, np.int32)

    @property
    def values(self) -> Floats:
        return np.ascontiguousarray(self._keys[: self.count].T).view(float)

    def number(self, columns: Floats) -> Indices:
        if (most := self.count + columns.shape[1]) > len(self._keys):
            known, room = self.values, 1 << most.bit_length()
            self._keys, self._slots = np.empty((room, len(columns)), np.uint64), np.full(2 * room, -1, np.int32)
            self.count = 0
            self.number(known)
        numbers = np.empty(columns.shape[1], np.uint32)
        bits = np.ascontiguousarray(columns).view(np.uint64)
        self.count = _number(bits, self._keys, self._slots, self.count, numbers)
        return numbers


def distinct(columns: Floats) -> tuple[Floats, Indices]:
    """The distinct columns, and the number of each column among them."""
    found = Distinct(len(columns))
    numbers = found.number(columns)
    return found.values, numbers


@kernel()
def _number(bits: Any, keys: Any, slots: Any, count: int, numbers: Indices) -> int:
    """`slots` is a hash table of rows of `keys`, with linear probing."""
    mask, height = np.uint64(len(slots) - 1), len(bits)
    for item in range(len(numbers)):
        mixed = np.uint64(0)
        for k in range(height):
            mixed = (mixed ^ bits[k, item]) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        slot = (mixed * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32) & mask
        while slots[slot] >= 0:
            differ, known = np.uint64(0), np.uint64(slots[slot])
            for k in range(height):
                differ |= keys[known, k] ^ bits[k, item]
            if not differ:
                break
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            for k in range(height):
                keys[count, k] = bits[k, item]
            slots[slot] = count
            count += 1
        numbers[item] = slots[slot]
    return count
