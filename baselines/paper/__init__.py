"""The tables of "Interpreting black-boxes using primitive parameterized functions", rerun."""
