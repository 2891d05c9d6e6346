"""The compiled kernels, their code generation and their cache."""
