"""One dataset, from its rows to a certified maximum. Pure JAX, written for `vmap`."""
