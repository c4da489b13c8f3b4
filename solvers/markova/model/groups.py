"""Items in groups, held as one flat array and the position where each group starts."""

from typing import Any

import numpy as np

from markova.compiled import kernel
from markova.types import Floats, Indices


def offsets(counts: Any) -> Indices:
    """Where each group starts, given the groups' sizes, and then where the last ends."""
    first = np.zeros(len(counts) + 1, np.uint32)
    np.cumsum(counts, dtype=np.uint32, out=first[1:])
    return first


def owners(first: Indices) -> Indices:
    """The group of each item, given where the groups start."""
    return np.arange(len(first) - 1, dtype=np.uint32).repeat(first[1:] - first[:-1])


@kernel(allocates=True)
def sort_by(key: Indices, n_keys: int) -> tuple[Indices, Indices]:
    """A stable counting sort: the items in order of key, and where each key's items start."""
    first = np.zeros(n_keys + 2, np.uint32)
    for item in range(len(key)):
        first[key[item] + 2] += 1
    for k in range(2, n_keys + 2):
        first[k] += first[k - 1]
    order = np.empty(len(key), np.uint32)
    for item in range(len(key)):
        order[first[key[item] + 1]] = item
        first[key[item] + 1] += 1
    return order, first[:-1]


@kernel(allocates=True)
def group_maxima(first: Indices, numbers: Floats) -> Floats:
    """The largest number in each group, and 0 in an empty one."""
    largest = np.zeros(len(first) - 1)
    for group in range(len(largest)):
        if first[group] < first[group + 1]:
            best = -np.inf
            for item in range(first[group], first[group + 1]):
                best = max(best, numbers[item])
            largest[group] = best
    return largest
