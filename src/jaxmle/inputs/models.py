"""Resolve and check the model that a user names or writes."""

import functools
import hashlib
import re
from collections.abc import Callable, Collection, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmle.batch.datasets import Datasets, filled
from jaxmle.families import FAMILIES
from jaxmle.modeling.distribution import tails_inside
from jaxmle.modeling.models import Model
from jaxmle.modeling.names import require_known
from jaxmle.precision import own_settings
from jaxmle.solve.incomplete import is_incomplete
from jaxmle.solve.keys import X

_BUILT_IN = {family.log_density for family in FAMILIES.values()}
_TRULY_FLOAT32: set[bytes] = set()
_BY_LETTERS = {name.replace("_", ""): family for name, family in FAMILIES.items()}


def resolve_model(model: Any) -> Model:
    if isinstance(model, str):
        letters = re.sub(r"[-_ ]", "", model.lower())
        if letters not in _BY_LETTERS:
            require_known([model], FAMILIES, "family")
        return _BY_LETTERS[letters]
    if not isinstance(model, Model):
        raise TypeError(
            "The first argument must be a family, its name, or a function decorated with "
            f"@mle.model(...), but got a {type(model).__name__}."
        )
    return model


def size_model(model: Model, datasets: Datasets, *given: Any) -> Model:
    """Fix the size of an open-sized family from the data, or from the values in `given`."""
    if not model.facts.resize:
        return model
    first = next(iter(model.constraints))
    if model.facts.event_ndim:
        length = datasets.value_shapes[X][0]
    elif known := [np.shape(values[first])[-1:] for values in given if values and first in values]:
        (length,) = known[0] or (1,)
    else:
        codes = filled(datasets.columns[X])
        valid = (codes <= model.facts.support.high) & (codes == np.floor(codes * 1.0))
        length = max(int(np.where(valid, codes, 1).max()) if codes.size else 1, 1) + 1
    if length < 2 and model.facts.support.condition:
        raise ValueError(f"{model.name} needs at least 2 columns, but the data have {length}.")
    return model.sized(length)


def check_model(model: Model, datasets: Datasets, by_row: Collection[str] = ()) -> Hashable:
    """Trace a user's function once, and return a fingerprint of what it computed.

    The fingerprint changes with any outside variable that the function reads, so a program
    compiled before that change is not used after it. `by_row` names the parameters that vary.
    """
    if model.log_density in _BUILT_IN:
        return None

    def term(x: Any, values: Any) -> Any:
        arguments = model.arguments(values)
        if is_incomplete(datasets.columns):
            tails_inside(model.facts, x, arguments)  # part of the likelihood, so of the fingerprint
        return jnp.asarray(model.log_density(x, **arguments))

    shapes = {name: constraint.shape for name, constraint in model.constraints.items()}
    rows = (max(datasets.length, 1),) if model.facts.series else ()
    shapes.update({name: rows + datasets.value_shapes[name] for name in model.covariates})
    shapes.update({name: rows + shapes[name] for name in by_row})

    digest, result = trace_afresh(
        term,
        model.name,
        jax.ShapeDtypeStruct(rows + datasets.value_shapes[X], np.float64),
        {name: jax.ShapeDtypeStruct(shape, np.float64) for name, shape in shapes.items()},
    )
    if result.shape != rows or result.dtype.kind == "c":
        wanted = (
            f"a real term for each of the {rows[0]} observations (0 for any that it conditions on)"
            if rows
            else "one real number, the log density of one observation"
        )
        raise ValueError(
            f"{model.name} must return {wanted}, "
            f"but returned {result.dtype} of shape {result.shape}."
        )
    return digest


def trace_afresh(function: Callable[..., Any], title: str, *arguments: Any) -> tuple[bytes, Any]:
    """A fingerprint of what a user's function computes now, and the shape of its result."""

    def trace() -> tuple[bytes, Any, bool]:
        # A new function each time, or JAX would answer from its cache.
        traced, result = jax.make_jaxpr(functools.partial(function), return_shape=True)(*arguments)
        constants = [np.asarray(value) for value in traced.consts]
        digest = hashlib.sha256(
            b"".join([str(traced).encode(), *map(np.ndarray.tobytes, constants)])
        )
        return digest.digest(), result, any(value.dtype == np.float32 for value in constants)

    with own_settings():
        try:
            digest, result, has_float32 = trace()
            if has_float32 and digest not in _TRULY_FLOAT32:
                # While a float32 `jit` of the user's holds a NumPy array, JAX hands out the
                # rounded copy to everyone. Only emptying its caches brings back the original.
                jax.clear_caches()
                digest, result, has_float32 = trace()
                _TRULY_FLOAT32.update([digest] * has_float32)
        except (jax.errors.ConcretizationTypeError, jax.errors.TracerArrayConversionError) as error:
            raise TypeError(
                f"{title} cannot be traced by JAX; write it with jax.numpy in place of "
                "numpy, scipy or math, and with jnp.where in place of if."
            ) from error
    return digest, result
