"""Choose the padded shapes that datasets run in.

A compile costs as much as a million fits, so sizes share shapes. A tighter shape is used only
where it saves a noticeable amount of work.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxmle.batch.datasets import Datasets

# A block's intermediate values should stay in a core's cache. An accelerator wants far more.
_BLOCK_CELLS = {True: 3 * 2**13, False: 2**24}
_CALL_CELLS = 2**19
# The padding that is not worth a compile to avoid: about 2 ms of fitting.
_TOLERATED_WASTE = 2**18
_MOST_SHAPES = 4
# So few datasets run one by one, in the program that `fit` uses.
FEW = 32
_NARROWEST, _NARROWEST_ALONE = 32, 512


class Shape(NamedTuple):
    """A call fits up to `blocks` blocks in turn, each `lanes` datasets of `width` rows at once."""

    blocks: int
    lanes: int
    width: int

    @property
    def capacity(self) -> int:
        return self.blocks * self.lanes


def plan_shapes(
    datasets: Datasets, exact: bool, row_cost: int, record_height: int, on_cpu: bool
) -> list[Shape]:
    """Shapes by rising width. Each dataset takes the first that holds it.

    `exact` forbids padding. `row_cost` is the memory that one row needs, relative to a plain fit's.
    """
    lengths = datasets.lengths
    longest: Iterable[int]
    counts: Iterable[int]
    if exact:
        longest, counts = (each.tolist() for each in np.unique(lengths.clip(1), return_counts=True))
    elif datasets.offsets is not None and len(lengths):
        longest, counts = _split(np.sort(lengths))
    else:
        longest, counts = [datasets.length], [len(lengths)]
    shapes = {}
    for length, count in zip(longest, counts, strict=True):
        count = datasets.planned or count
        alone = (count if exact or datasets.planned else len(lengths)) <= FEW
        narrowest = _NARROWEST_ALONE if alone else 1
        width = length if exact else _width(max(length, narrowest), count)
        lanes = 1 if alone else max(1, _BLOCK_CELLS[on_cpu] // (width * row_cost))
        if not on_cpu:
            lanes = min(lanes, _round_up(count, 2))
        lanes -= lanes % 8 if lanes > 8 else 0
        cells = lanes * max(width * row_cost, 3 * record_height)
        blocks = min(max(1, _CALL_CELLS // cells), 8 if alone else 32)
        shapes[width] = Shape(blocks, lanes, width)
    return sorted(shapes.values(), key=lambda shape: shape.width)


def _round_up(length: int, bits: int) -> int:
    """The next width among 32 times the powers of 2**bits."""
    return _NARROWEST << bits * max(0, math.ceil(math.log2(length / _NARROWEST) / bits))


def _width(length: int, count: int) -> int:
    for bits in (2, 1):
        if count * (_round_up(length, bits) - length) <= _TOLERATED_WASTE:
            return _round_up(length, bits)
    step = max(16, _round_up(length, 1) // 16)
    return -(-length // step) * step


def _split(lengths: np.ndarray) -> tuple[list[int], list[int]]:
    """The longest length and the size of each group, cut greedily by the padding saved."""
    longest = int(lengths[-1])
    candidates = [
        size << power for power in range(40) for size in (32, 48) if size << power < longest
    ]

    def sizes(cuts: list[int]) -> np.ndarray:
        return np.diff(np.searchsorted(lengths, cuts, side="right"), prepend=0)

    def cells(cuts: list[int]) -> int:
        return int(sizes(cuts) @ cuts)

    cuts = [longest]
    while candidates and len(cuts) < _MOST_SHAPES:
        best = min((sorted([*cuts, candidate]) for candidate in candidates), key=cells)
        if cells(cuts) - cells(best) < 8 * _TOLERATED_WASTE:
            break
        cuts = best
    return cuts, sizes(cuts).tolist()
