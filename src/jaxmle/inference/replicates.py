"""Replicates of a selection's datasets, made and refitted a bounded chunk at a time."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from jaxmle.batch.datasets import Datasets
from jaxmle.inference.drawing import draw
from jaxmle.inference.refits import from_any_params, requests_for, require_unchanged
from jaxmle.inputs.columns import merge_batch_axes
from jaxmle.inputs.options import require_count
from jaxmle.inputs.task import shares_design
from jaxmle.selection import Selection
from jaxmle.solution import Solution, solve
from jaxmle.solve.keys import CLUSTER, EVENT, HIGH, WEIGHTS, X
from jaxmle.solve.records import request_packing

_CHUNK_CELLS = 2**20
_MOST_ROWS = 10**8


def is_censored(selection: Selection) -> bool:
    return not {EVENT, HIGH}.isdisjoint(selection.task.datasets.columns)


def can_simulate(selection: Selection) -> bool:
    model = selection.problem.model
    return bool(model.facts.sample) or (not model.facts.series and model.can("sample"))


def check_simulation(selection: Selection, purpose: str) -> None:
    if is_censored(selection):
        raise ValueError(f"{purpose} cannot simulate censored data: the censoring is not modelled.")
    if not can_simulate(selection):
        raise ValueError(
            f"{purpose} needs a sample function, and {selection.problem.model.name} has none; "
            "give it one with model.using(sample=...)."
        )


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Some datasets whose complete rows are padded to one width.

    Attributes:
        members: Their places in the selection. The last may repeat, to fill a compiled shape.
        rounds: The replicates' numbers, a row for each round. These too may run over.
        repeats: Whether a row of weight w is written out w times.
    """

    members: np.ndarray
    width: int
    rounds: np.ndarray
    repeats: bool

    def columns(self, selection: Selection) -> dict[str, np.ndarray]:
        datasets, indices = selection.task.datasets, selection.indices[self.members]
        columns = {name: datasets.take(name, indices) for name in datasets.columns}
        copies = complete_rows(columns).astype(int)
        if WEIGHTS in columns and not selection.problem.model.facts.series:
            weights = columns.pop(WEIGHTS) if self.repeats else np.ceil(columns[WEIGHTS].clip(0, 1))
            if (weights[copies > 0] % 1).any():
                raise ValueError(
                    "Simulation counts weights as repeated rows, so they must be whole numbers. "
                    "An interval can use resample='rows'."
                )
            copies *= np.where(copies, weights, 0).astype(int)
        inside = np.arange(self.width) < copies.sum(axis=1, keepdims=True)
        for name, column in columns.items():
            columns[name] = np.full((len(indices), self.width, *column.shape[2:]), np.nan)
            columns[name][inside] = np.repeat(
                column.reshape(-1, *column.shape[2:]), copies.ravel(), 0
            )
        return columns


def complete_rows(columns: dict[str, np.ndarray]) -> np.ndarray:
    missing = [np.isnan(each).any(axis=tuple(range(2, each.ndim))) for each in columns.values()]
    return ~functools.reduce(np.logical_or, missing)


def plan_chunks(
    selection: Selection,
    usable: np.ndarray,
    reps: int,
    repeats: bool,
    partner: Selection | None = None,
) -> Iterator[Chunk]:
    require_unchanged(selection)
    task, places, reps = selection.task, np.flatnonzero(usable), int(reps)
    series = task.problem.model.facts.series
    sizes = selection.take(task.datasets.lengths)
    sizes = (selection.estimates.nobs if repeats and not series else sizes)[places]
    if (sizes > _MOST_ROWS).any():
        raise ValueError(
            f"The weights stand for {sizes.max():.3g} rows, which is too many to simulate. "
            "An interval can use resample='rows'."
        )
    # Sizes that vary share a short ladder of widths.
    step = 16 if np.ptp(sizes if len(sizes) else 0) == 0 else 2 ** np.ceil(np.log2(sizes.clip(64)))
    widths = (sizes if series else np.ceil(sizes / step) * step).astype(int)
    for width in np.unique(widths).tolist():
        members = places[widths == width]
        cells = width * sum(
            np.prod(shape, dtype=int) for shape in task.datasets.value_shapes.values()
        )
        rounds = -(-reps // max(1, _CHUNK_CELLS // cells))
        numbers = np.arange(rounds * -(-reps // rounds)).reshape(rounds, -1)
        # One dataset at a time lets its replicates share a design.
        size = 1 if (partner or selection).task.designs else max(1, _CHUNK_CELLS // (cells * reps))
        size = min(size, 1 << (len(members) - 1).bit_length())
        for first in range(0, len(members), size):
            chosen = members[first : first + size]
            yield Chunk(np.pad(chosen, (0, size - len(chosen)), "edge"), width, numbers, repeats)


def conditions(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """All but the observations. A sampler may never finish on NaN, so padding repeats a row."""
    return {
        name: np.where(np.isnan(column), column[:, :1], column)
        for name, column in columns.items()
        if name != X
    }


def simulated(
    selection: Selection, chunk: Chunk, columns: dict[str, np.ndarray], seed: np.ndarray
) -> Iterator[dict[str, np.ndarray]]:
    """For each round, new observations in the rows that had one."""
    indices = selection.indices[chunk.members]
    params, absent = selection.solution.reached[indices], np.isnan(columns[X])[:, None]
    others = conditions(columns)
    for numbers in chunk.rounds:
        draws = draw(selection.problem, params, others, chunk.width, seed, indices, numbers)
        yield {X: np.where(absent, np.nan, draws)}


def resampled(
    selection: Selection, chunk: Chunk, columns: dict[str, np.ndarray], seed: np.ndarray
) -> Iterator[dict[str, np.ndarray]]:
    """For each round, weights that draw the rows, or whole clusters, with replacement."""
    weights = np.nan_to_num(columns.get(WEIGHTS, complete_rows(columns) * 1.0))
    indices = selection.indices[chunk.members]
    generators = [np.random.default_rng([*seed, index]) for index in indices]
    for numbers in chunk.rounds:
        drawn = np.zeros((len(indices), len(numbers), chunk.width))
        for member, generator in enumerate(generators):
            own = weights[member][weights[member] > 0]
            if CLUSTER in columns:
                labels, groups = np.unique(
                    columns[CLUSTER][member, : len(own)], return_inverse=True
                )
                chances = np.full(len(labels), 1 / len(labels))
                counts = generator.multinomial(len(labels), chances, len(numbers))[:, groups] * own
                counts *= len(labels) > 1
            else:
                counts = generator.multinomial(round(own.sum()), own / own.sum(), len(numbers))
            drawn[member, :, : len(own)] = counts
        yield {WEIGHTS: drawn}


def refit(
    selection: Selection,
    chunk: Chunk,
    columns: dict[str, np.ndarray],
    changed: dict[str, np.ndarray],
) -> Solution:
    """Fit a round as the original was fitted. Results are by member and then replicate."""
    task, shape = selection.task, (len(chunk.members), chunk.rounds.shape[1])
    arrays = {
        name: np.broadcast_to(column[:, None], shape + column.shape[1:])
        for name, column in columns.items()
        if name != CLUSTER
    } | changed
    value_shapes = {name: array.shape[3:] for name, array in arrays.items()}
    merged = {name: merge_batch_axes(array, 2) for name, array in arrays.items()}
    datasets = Datasets(shape, merged, chunk.width, None, value_shapes)
    problem = dataclasses.replace(
        task.problem, trace=False, cov="observed", shared_design=shares_design(datasets)
    )
    indices = np.repeat(selection.indices[chunk.members], shape[1])
    requests, facts = requests_for(problem, selection, indices), problem.model.facts
    if not (facts.start or facts.closed_form):
        problem = from_any_params(problem)
        params = request_packing(problem).unpack(requests).params
        params[:, ~task.held] = selection.solution.reached[indices][:, ~task.held]
    return solve(dataclasses.replace(task, problem=problem, datasets=datasets, requests=requests))


class Tally:
    """Monte Carlo p-values: how often a simulated statistic reaches the observed one."""

    def __init__(self, statistic: np.ndarray, reps: int) -> None:
        require_count(reps, "reps", 1)
        self.statistic, self.reps = statistic, reps
        self.pvalue, self.failed = np.full_like(statistic, np.nan), np.zeros(len(statistic), int)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return {"statistic": self.statistic, "pvalue": self.pvalue, "failed": self.failed}

    def count(self, members: np.ndarray, values: np.ndarray) -> None:
        observed, values = self.statistic[members], values[:, : int(self.reps)]
        # A statistic of counts ties with itself, and must not lose to rounding.
        reaching = (values >= observed[:, None] * (1 - 1e-9) - 1e-9).sum(axis=1)
        self.failed[members] = failed = np.isnan(values).sum(axis=1)
        share = (1 + reaching) / (1 + self.reps - failed)
        self.pvalue[members] = np.where(
            (2 * failed > self.reps) | np.isnan(observed), np.nan, share
        )
