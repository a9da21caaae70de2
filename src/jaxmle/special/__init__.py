"""Special functions for likelihoods: right in the far tails, twice differentiable everywhere.

They trace inside a model. Called on plain numbers, they return NumPy float64.
"""

from jaxmle.precision import in_float64
from jaxmle.special import bessel, elementary, gamma, incomplete, normal

expm1_ratio = in_float64(elementary.expm1_ratio)
log1mexp = in_float64(elementary.log1mexp)
log1p_ratio = in_float64(elementary.log1p_ratio)
log_beta = in_float64(gamma.log_beta)
log_gamma = in_float64(gamma.log_gamma)
log_gamma_ratio = in_float64(gamma.log_gamma_ratio)
log_incomplete_beta = in_float64(incomplete.log_incomplete_beta)
log_incomplete_gamma = in_float64(incomplete.log_incomplete_gamma)
log_normal_cdf = in_float64(normal.log_normal_cdf)
log_scaled_bessel_i0 = in_float64(bessel.log_scaled_bessel_i0)
softplus = in_float64(elementary.softplus)
stirling_remainder = in_float64(gamma.stirling_remainder)

__all__ = [
    "expm1_ratio",
    "log1mexp",
    "log1p_ratio",
    "log_beta",
    "log_gamma",
    "log_gamma_ratio",
    "log_incomplete_beta",
    "log_incomplete_gamma",
    "log_normal_cdf",
    "log_scaled_bessel_i0",
    "softplus",
    "stirling_remainder",
]
