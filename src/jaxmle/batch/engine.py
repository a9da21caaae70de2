"""Run compiled programs over a batch, a bounded chunk at a time, on all cores."""

import functools
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxmle.batch.datasets import Datasets
from jaxmle.batch.feeding import as_slice, feed
from jaxmle.batch.meter import current_meter
from jaxmle.batch.programs import current_devices, is_cpu, start_compiling
from jaxmle.batch.shapes import Shape, plan_shapes
from jaxmle.precision import own_settings
from jaxmle.solve.loop import TRACE_WINDOW
from jaxmle.solve.problem import Problem
from jaxmle.solve.records import Controls, Outcome, record_packing, request_packing

# Below this many padded rows, handing work to another thread costs more than it saves.
_THREAD_CELLS = 2**16
# A block moves on when all but this share of its datasets are done. They start again together.
_STRAGGLERS = 1 / 6
# In seconds. A shorter call is mostly overhead, and nothing can stop one in progress.
_SHORTEST_CALL, _LONGEST_CALL = 0.001, 0.2


class Engine:
    """Fits chosen datasets of one batch from chosen starts.

    Requests and records are matrices with a column for each fit. `indices` says which dataset
    each column belongs to, and may repeat.
    """

    def __init__(self, problem: Problem, datasets: Datasets) -> None:
        self.problem = problem
        self.datasets = datasets
        self.requests = request_packing(problem)
        self.records = record_packing(problem)
        self._devices = current_devices()
        self._on_cpu = is_cpu(self._devices[0])
        self._signature = tuple(datasets.value_shapes.items())
        self._own = {
            name: shape for name, shape in self._signature if name not in problem.shared_columns
        }
        values = sum(map(math.prod, self._own.values()))
        row_cost = max(1, (values + problem.dimension) // 8)
        shapes = plan_shapes(
            datasets, problem.model.facts.series, row_cost, self.records.height, self._on_cpu
        )
        self._shapes = [shape._replace(blocks=1) for shape in shapes] if problem.trace else shapes

    def run(
        self,
        indices: np.ndarray,
        requests: np.ndarray,
        controls: Controls,
        paths: np.ndarray | None = None,
    ) -> np.ndarray:
        """One pass, which leaves stragglers unfinished. It fills `paths` with a trace window."""
        records = np.empty((self.records.height, len(indices)))
        if len(self._shapes) == 1:
            groups = [np.arange(len(indices))]
        else:
            widths = [shape.width for shape in self._shapes]
            choice = np.searchsorted(widths, self.datasets.lengths[indices])
            groups = [np.flatnonzero(choice == number) for number in range(len(widths))]
        current_meter().add(expected=len(indices))
        jobs = [
            (shape, members, self._start_compiling(shape, len(members)))
            for shape, members in zip(self._shapes, groups, strict=True)
            if len(members)
        ]
        for shape, members, compiling in jobs:
            hurry = paths is None and len(members) > 4 * shape.lanes
            own = controls._replace(quorum=max(1, int(shape.lanes * _STRAGGLERS * hurry)))
            programs = [(device, future.result()) for device, future in compiling]
            self._run_group(programs, shape, members, indices, requests, own, records, paths)
        return records

    def finish(
        self, indices: np.ndarray, requests: np.ndarray, controls: Controls, records: np.ndarray
    ) -> np.ndarray:
        """Run the unfinished fits again until none is left.

        Each starts afresh, so its path does not depend on the company that it had.
        """
        outcome = self.records.unpack(records).outcome
        while len(left := np.flatnonzero(outcome == Outcome.UNFINISHED)):
            records[:, left] = self.run(indices[left], requests[:, left], controls)
        return records

    def solve(self, indices: np.ndarray, requests: np.ndarray, controls: Controls) -> np.ndarray:
        return self.finish(indices, requests, controls, self.run(indices, requests, controls))

    def trace(self, requests: np.ndarray, controls: Controls, steps: np.ndarray) -> np.ndarray:
        """Replay every dataset's fit. Each path repeats its last entry up to the longest."""
        paths = np.empty((len(steps), steps.max(initial=0) + 1, 2 * self.problem.size + 1))
        for first in range(0, paths.shape[1], TRACE_WINDOW):
            running = np.flatnonzero(steps >= first)
            window = np.empty_like(paths[running, first : first + TRACE_WINDOW])
            self.run(running, requests[:, running], controls._replace(trace_from=first), window)
            paths[running, first : first + TRACE_WINDOW] = window
        last = np.minimum(np.arange(paths.shape[1]), steps[:, None])
        return np.take_along_axis(paths, last[..., None], axis=1)

    def _start_compiling(self, shape: Shape, count: int) -> list[tuple[Any, Any]]:
        """A program for each device that would get a block."""
        devices = self._devices[: -(-count // shape.lanes) if _is_heavy(shape, count) else 1]
        return [
            (each, start_compiling(self.problem, shape, self._signature, each)) for each in devices
        ]

    def _run_group(
        self,
        programs: list[tuple[Any, Any]],
        shape: Shape,
        members: np.ndarray,
        indices: np.ndarray,
        requests: np.ndarray,
        controls: Controls,
        records: np.ndarray,
        paths: np.ndarray | None,
    ) -> None:
        meter = current_meter()
        blocks = -(-len(members) // shape.lanes)
        # A second thread for each accelerator sends one chunk while another is being fitted.
        threads = max(_cores(), len(programs)) if self._on_cpu else 2 * len(programs)
        workers = min(threads, blocks) if _is_heavy(shape, len(members)) else 1
        claim = _share_out(members, shape, workers)
        shared = {}
        for name in self.problem.shared_columns:
            block = np.empty((1, shape.width, *self.datasets.value_shapes[name]))
            self.datasets.copy_into(block, name, slice(0, 1))
            shared[name] = block[0]

        def work(number: int, cancelled: Callable[[], bool]) -> None:
            device, program = programs[number % len(programs)]
            asked = np.zeros((self.requests.height, shape.capacity))
            pace = 0.0  # blocks a second
            with own_settings():
                while len(chunk := claim(pace)) and not cancelled():
                    began = time.perf_counter()
                    count, used, places = len(chunk), -(-len(chunk) // shape.lanes), as_slice(chunk)
                    own = {
                        name: feed(self.datasets, name, indices[places], shape, device)
                        for name in self._own
                    }
                    asked[:, :count] = requests[:, places]
                    by_block = asked.reshape(-1, shape.blocks, shape.lanes).swapaxes(0, 1)
                    found, path = program(
                        own | shared, by_block, np.array([used, *controls], float)
                    )
                    # Unlike the conversion, this wait can be interrupted.
                    found = np.asarray(jax.block_until_ready(found))[:, :count]
                    # Half of a record is evidence for a verdict, which few chunks need.
                    certified = (self.records.unpack(found).outcome == Outcome.CONVERGED).all()
                    top = self.records.places["reached"][0].start if certified else None
                    records[:top, places] = found[:top]
                    if paths is not None:
                        paths[places] = np.asarray(path)[:count, : paths.shape[1]]
                    meter.add(done=count)
                    pace = used / (time.perf_counter() - began + 1e-6)

        _run_on_threads(work, workers)


def _share_out(members: np.ndarray, shape: Shape, workers: int) -> Callable[[float], np.ndarray]:
    """A function from a thread's pace to its next chunk. Chunks shrink near the end."""
    taken, lock = 0, threading.Lock()

    def claim(pace: float) -> np.ndarray:
        nonlocal taken
        with lock:
            fair = math.ceil((len(members) - taken) / (shape.lanes * workers))
            blocks = min(max(fair, pace * _SHORTEST_CALL), pace * _LONGEST_CALL, shape.blocks)
            first, taken = taken, taken + max(1, int(blocks)) * shape.lanes
            return members[first:taken]

    return claim


def _is_heavy(shape: Shape, count: int) -> bool:
    return shape.lanes > 1 or count * shape.width >= _THREAD_CELLS


def _run_on_threads(work: Callable[[int, Callable[[], bool]], None], workers: int) -> None:
    """XLA keeps small operations on one core, so each core gets a calling thread of its own."""
    stop = False
    helpers = [_pool().submit(work, number, lambda: stop) for number in range(1, workers)]
    try:
        work(0, lambda: False)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        stop = True


@functools.cache
def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores() + 2 * jax.local_device_count(), thread_name_prefix="jaxmle")
