"""`estimator`: the fit as a pure function, for the user's own `jit`, `vmap` and `grad`."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmle.batch.datasets import Datasets
from jaxmle.batch.programs import runs_on_cpu
from jaxmle.inputs.columns import gather_columns
from jaxmle.inputs.models import check_model, resolve_model, size_model
from jaxmle.inputs.numbers import as_floats
from jaxmle.inputs.options import as_mapping, check_problem, make_controls
from jaxmle.inputs.tables import Table
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.precision import in_float64, is_traced
from jaxmle.solve.implicit import differentiable_fit
from jaxmle.solve.keys import X
from jaxmle.solve.problem import Problem


def estimator(
    model: Model | str, *, max_steps: int | None = None, tol: float | None = None
) -> Callable[..., dict[str, Any]]:
    """A pure function from one dataset to its estimates by name, or NaN unless they converge.

    It is differentiated implicitly at the maximum, computes in float64, and answers in the
    caller's precision. It takes `weights`, `data`, `truncation`, `start` and `fixed` as `fit` does.

    >>> import jax, jaxmle as mle
    >>> estimate = mle.estimator(mle.Exponential)
    >>> jax.grad(lambda x: estimate(x)["rate"])(jax.numpy.array([1.0, 3.0])).tolist()
    [-0.125, -0.125]
    """
    family = resolve_model(model)

    def estimate(
        x: Any,
        *,
        weights: Any = None,
        data: Any = None,
        truncation: Any = None,
        start: Mapping[str, Any] | None = None,
        fixed: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        given = gather_columns(family, x, weights, Table(data), truncation)
        columns, begun, held = (
            {name: _as_array(value, name) for name, value in values.items()}
            for values in (given, as_mapping(start, "start"), as_mapping(fixed, "fixed"))
        )
        if columns[X].ndim != 1 + family.facts.event_ndim or not len(columns[X]):
            raise ValueError(
                f"An estimator takes one dataset, but got shape {columns[X].shape}; "
                "use jax.vmap for many."
            )
        length = len(columns[X])
        if any(column.ndim and len(column) != length for column in columns.values()):
            raise ValueError(f"Each column must have a value for each of the {length} rows.")
        if family.facts.resize and not family.facts.event_ndim and not (begun or held):
            raise ValueError(f"An estimator of {family.name} needs a start=, to fix its size.")
        shapes = {name: column.shape[1:] for name, column in columns.items()}
        outline = Datasets((), dict.fromkeys(columns, np.empty(0)), length, None, shapes)
        sized = size_model(family, outline, held, begun)
        require_known([*begun, *held], sized.constraints, f"parameter of {sized.name}")
        problem = Problem(sized, fingerprint=check_model(sized, outline))
        check_problem(problem, begun, {})
        controls = make_controls(problem, max_steps, tol)
        found = _compile(problem, controls, runs_on_cpu())(columns, begun, held)
        return {name: found[name] for name in sized.constraints}

    return estimate


def _as_array(value: Any, name: str) -> Any:
    return jnp.asarray(value) if is_traced(value) else as_floats(value, name.lstrip(":"))


@functools.lru_cache(maxsize=64)
def _compile(problem: Problem, controls: Any, on_cpu: bool) -> Callable[..., dict[str, Array]]:
    return in_float64(differentiable_fit(problem, controls, on_cpu))
