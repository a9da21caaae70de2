"""Zero-inflated Poisson: 0 with probability `zero`, and otherwise Poisson."""

from jaxmle.families.poisson import Poisson
from jaxmle.modeling.inflation import inflate

ZeroInflatedPoisson = inflate(Poisson)
