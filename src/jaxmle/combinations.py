"""Families built from others, given by name or as objects."""

from jaxmle.inputs.models import resolve_model
from jaxmle.modeling import inflation, mixtures
from jaxmle.modeling.models import Model


def zero_inflated(family: Model | str) -> Model:
    """0 with probability `zero`, and otherwise a draw from `family`.

    For a continuous family, such as rainfall amounts, that is a point mass at 0.
    """
    return inflation.inflate(resolve_model(family))


def mixture(family: Model | str, k: int) -> Model:
    """A draw from one of `k` members of `family`, chosen with probabilities `weights`.

    Each of the family's parameters gains an axis of components, in order of their location.
    """
    return mixtures.mix(resolve_model(family), k)
