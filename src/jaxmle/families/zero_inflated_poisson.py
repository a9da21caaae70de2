"""Zero-inflated Poisson: 0 with probability `zero`, and otherwise Poisson."""

from jaxmle.families.poisson import Poisson
from jaxmle.modeling.inflation import zero_inflated

ZeroInflatedPoisson = zero_inflated(Poisson)
