"""Compile the fit of one dataset into a program over blocks of them, and keep it."""

import functools
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxmle.batch.shapes import Shape
from jaxmle.lapack import compile_without_deadlock
from jaxmle.precision import own_settings
from jaxmle.solve.dataset import fit_dataset
from jaxmle.solve.lanes import LANES
from jaxmle.solve.problem import Problem
from jaxmle.solve.records import Controls, record_packing, request_packing

Signature = tuple[tuple[str, tuple[int, ...]], ...]

_QUICK_TO_COMPILE = {"xla_cpu_use_fusion_emitters": False}
_WITHDRAWN: set[str] = set()
_SMALL_WIDTH = 2**13
_LOCK = threading.Lock()
_COMPILERS = ThreadPoolExecutor(4, thread_name_prefix="jaxmle-compile")
_CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    # The first pass drops the barriers of `once` before XLA chooses what to fuse. The second
    # hands small loops to an emitter that cannot compile them.
    "xla_disable_hlo_passes": "cse_barrier_expander,small-while-loop-hoisting",
    # That library's sums are slower than XLA's own at these sizes. Its products are faster.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
}


def current_devices() -> list[Any]:
    """All of the default backend's, unless the caller has set `jax.default_device` to one."""
    chosen = jax.default_device.value
    return (
        jax.local_devices(backend=chosen) if chosen is None or isinstance(chosen, str) else [chosen]
    )


def runs_on_cpu() -> bool:
    return is_cpu(current_devices()[0])


def is_cpu(device: Any) -> bool:
    return device.platform == "cpu"


def start_compiling(
    problem: Problem, shape: Shape, signature: Signature, device: Any
) -> Future[Any]:
    """On another thread, so that shapes compile together, once each, and Ctrl-C is heard."""
    with _LOCK:
        return _submit(problem, shape, signature, device)


@functools.lru_cache(maxsize=256)
def _submit(*arguments: Any) -> Future[Any]:
    return _COMPILERS.submit(_compile_program, *arguments)


def _compile_program(problem: Problem, shape: Shape, signature: Signature, device: Any) -> Any:
    """Build `program(columns, requests, settings) -> (records, paths)`.

    `signature` gives the shape of one row of each column. `settings` holds the number of blocks
    in use, and then the `Controls`.
    """
    on_cpu, shared = is_cpu(device), problem.shared_columns
    requests_packing, records_packing = request_packing(problem), record_packing(problem)

    def program(columns: dict[str, Array], requests: Array, settings: Array) -> Any:
        controls = Controls(*settings[1:])

        def fit_lane(own: dict[str, Array], request: Array) -> Any:
            record, path = fit_dataset(
                problem, {**columns, **own}, requests_packing.unpack(request), controls, on_cpu
            )
            return records_packing.pack(record), path

        def fit_block(index: Any) -> Any:
            own = {name: columns[name][index] for name in columns if name not in shared}
            return jax.vmap(fit_lane, (0, 1), (1, 0), axis_name=LANES)(own, requests[index])

        def add_block(index: Array, records: Array) -> Array:
            return lax.dynamic_update_slice_in_dim(
                records, fit_block(index)[0], index * shape.lanes, 1
            )

        if shape.blocks == 1:
            return fit_block(0)
        empty = jnp.empty((records_packing.height, shape.capacity))
        return lax.fori_loop(0, settings[0].astype(int), add_block, empty), None

    def array(*sizes: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(sizes, jnp.float64, sharding=jax.device_put(0, device).sharding)

    with own_settings(), jax.default_device(device):
        lowered = compile_without_deadlock(program).lower(
            {
                name: array(*shape[2 * (name in shared) :], *value_shape)
                for name, value_shape in signature
            },
            array(shape.blocks, requests_packing.height, shape.lanes),
            array(1 + len(Controls._fields)),
        )
        # Only the executable is kept: a live `jit` pins the float64 form of a user's arrays.
        if on_cpu:
            return compile_for_cpu(lowered, hurry=shape.lanes == 1 and shape.width <= _SMALL_WIDTH)
        return lowered.compile()


def compile_for_cpu(lowered: Any, hurry: bool) -> Any:
    """`hurry` is for a program so small that its compile time is all that anyone waits for."""
    options = dict(_CPU_OPTIONS)
    # On jaxlib 0.10, the float64 arctangent is wrong in 512-bit vectors.
    if "atan" in lowered.as_text():
        del options["xla_cpu_prefer_vector_width"]
    # The options only add speed, and XLA is free to withdraw them in any release.
    for attempt in [options | _QUICK_TO_COMPILE] * hurry + [options]:
        if _WITHDRAWN.isdisjoint(attempt):
            try:
                return lowered.compile(attempt)
            except jax.errors.JaxRuntimeError as error:
                _WITHDRAWN.update(name for name in attempt if name in str(error))
    return lowered.compile()
