"""Standard errors of constants, and prediction intervals. Only ``estimation`` needs numba."""
