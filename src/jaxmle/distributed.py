"""Fit a Dask array block by block, on the current Dask scheduler."""

import dataclasses
import functools
import itertools
import math
from typing import Any

import numpy as np

from jaxmle.batch.datasets import is_lazy
from jaxmle.batch.meter import metered
from jaxmle.inputs.columns import merge_batch_axes, trim_ends
from jaxmle.inputs.task import Task
from jaxmle.pickling import distinct_part
from jaxmle.solution import Estimates, Solution, solve


def solve_anywhere(task: Task) -> Solution:
    if task.datasets.lazy and task.datasets.count:
        return _solve_blocks(task)
    with metered(f"Fitting {task.problem.model.name}"):
        return solve(task)


def _solve_blocks(task: Task) -> Solution:
    import dask

    if task.problem.trace:
        raise ValueError("trace=True keeps every step, so it needs data in memory, not Dask's.")
    datasets, shape = task.datasets, task.datasets.shape or (1,)
    columns: dict[str, Any] = {
        name: column.reshape(*shape, datasets.length, *datasets.value_shapes[name])
        for name, column in datasets.columns.items()
    }
    leader = next(filter(is_lazy, columns.values()))
    # A block holds whole datasets. Joining a split axis must not make one too large.
    whole = dict.fromkeys(range(len(shape), leader.ndim), -1)
    batch = dict.fromkeys(range(len(shape)), "auto") if leader.numblocks[len(shape)] > 1 else {}
    chunks = leader.rechunk(batch | whole).chunks[: len(shape)]
    pieces = {
        name: column.rechunk(chunks + (-1,) * (column.ndim - len(shape))).to_delayed()
        for name, column in columns.items()
        if is_lazy(column)
    }
    planned, numbers = math.prod(map(max, chunks)), np.arange(datasets.count).reshape(shape)
    edges, requests = [np.cumsum([0, *sizes]) for sizes in chunks], distinct_part(task.requests)
    jobs, places = [], []
    for block in itertools.product(*(range(len(sizes)) for sizes in chunks)):
        region = tuple(
            slice(*ends[index : index + 2]) for ends, index in zip(edges, block, strict=True)
        )
        if not (members := numbers[region]).size:
            continue
        own = requests if requests.shape[1] == 1 else requests[:, members.ravel()]
        part = dataclasses.replace(
            task,
            datasets=dataclasses.replace(
                datasets,
                shape=members.shape,
                columns={name: columns[name][region] for name in columns if name not in pieces},
                planned=planned,
            ),
            requests=np.broadcast_to(own, (len(own), members.size)),
            labels=type(task.labels)(),
        )
        loaded = {name: each[block].item() for name, each in pieces.items()}
        jobs.append(dask.delayed(functools.partial(_solve_block, part), pure=False)(loaded))
        places.append(members.ravel())
    order = np.argsort(np.concatenate(places))
    *estimates, points, reached = (
        np.concatenate(parts)[order] for parts in zip(*dask.compute(*jobs), strict=True)
    )
    return Solution(task, Estimates(*estimates), points, reached, None)


def _solve_block(task: Task, loaded: dict[str, np.ndarray]) -> tuple[np.ndarray, ...]:
    shape, given = task.datasets.shape, {**task.datasets.columns, **loaded}
    columns = {
        name: merge_batch_axes(given[name], len(shape)) for name in task.datasets.value_shapes
    }
    datasets = dataclasses.replace(task.datasets, columns=columns)
    series = task.problem.model.facts.series
    found = solve(dataclasses.replace(task, datasets=trim_ends(datasets) if series else datasets))
    bad_row = found.estimates.bad_row
    if (trimmed := found.task.datasets.trimmed) is not None:
        bad_row = np.where(bad_row < 0, bad_row, bad_row + trimmed[0])
    return *found.estimates._replace(bad_row=bad_row), found.points, found.reached
