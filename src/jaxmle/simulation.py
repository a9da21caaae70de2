"""`simulate`: datasets drawn from known parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmle.inference.drawing import draw, seed_words
from jaxmle.inputs.columns import gather_columns, make_datasets
from jaxmle.inputs.models import check_model, resolve_model
from jaxmle.inputs.numbers import as_floats
from jaxmle.inputs.options import as_mapping, make_requests, require_count
from jaxmle.inputs.tables import Table
from jaxmle.modeling.models import Model
from jaxmle.solve.keys import X
from jaxmle.solve.problem import Problem
from jaxmle.solve.records import request_packing

_CHUNK_CELLS = 2**20


def simulate(
    model: Model | str,
    params: Mapping[str, Any],
    n: int,
    reps: int | None = None,
    *,
    seed: int | None = None,
    data: Any = None,
    truncation: tuple[Any, Any] | None = None,
) -> np.ndarray:
    """`reps` datasets of `n` observations, as an array (reps, n), or (n,) with no `reps`.

    Arrays of parameter values add their axes between those two. `data` holds the model's
    covariates, with `n` rows. Without a seed, every call differs.

    >>> import jaxmle as mle
    >>> mle.simulate("gamma", {"shape": 2, "rate": 1}, n=50, reps=100, seed=0).shape
    (100, 50)
    """
    model, count = resolve_model(model), 1 if reps is None else reps
    require_count(n, "n", 1)
    require_count(count, "reps", 1)
    n, count, words = int(n), int(count), seed_words(seed)
    values = {name: as_floats(value, name) for name, value in as_mapping(params, "params").items()}
    if missing := [name for name in model.constraints if name not in values]:
        raise ValueError(f"params needs a value for {', '.join(missing)}.")
    model = (
        model.sized(values[next(iter(model.constraints))].shape[-1])
        if model.facts.resize
        else model
    )
    model.require("sample", "Simulation")
    ranks = {name: len(each.shape) for name, each in model.constraints.items()}
    batch = np.broadcast_shapes(
        *(values[name].shape[: values[name].ndim - rank] for name, rank in ranks.items())
    )

    datasets = make_datasets(
        gather_columns(model, np.zeros(n), None, Table(data), truncation), 0, None
    )
    columns = {
        name: datasets.take(name, np.zeros(1, int)) for name in datasets.columns if name != X
    }
    if any(np.isnan(column).any() for column in columns.values()):
        raise ValueError("Simulation needs a value of each covariate in every row.")
    problem = Problem(
        model, fingerprint=None if model.facts.event_ndim else check_model(model, datasets)
    )
    flat = (
        request_packing(problem)
        .unpack(make_requests(problem, batch, {}, values, {}, "params"))
        .params
    )
    # Equal chunks share one compiled program.
    size = -(-count // -(-count * n // _CHUNK_CELLS))
    width = min(len(flat), max(1, _CHUNK_CELLS // (size * n)))
    columns = {name: np.repeat(column, width, axis=0) for name, column in columns.items()}
    known = ~np.isnan(flat).any(axis=1)
    flat = np.where(known[:, None], flat, flat[known.argmax()])
    rows = [
        np.concatenate(
            [
                draw(problem, flat[members], columns, n, words, members, first + np.arange(size))
                for first in range(0, count, size)
            ],
            axis=1,
        )
        for members in np.resize(np.arange(len(flat)), (-(-len(flat) // width), width))
    ]
    draws = np.concatenate(rows)[: len(flat), :count]
    draws[~known] = np.nan
    draws = np.ascontiguousarray(draws.swapaxes(0, 1)).reshape(count, *batch, *draws.shape[2:])
    return draws[0] if reps is None else draws
