"""`KSTRegressor` as a submission to SRBench."""
