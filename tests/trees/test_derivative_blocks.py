import numpy as np

from deap_kst.trees.derivatives import compute_gradient, compute_hessian


def test_derivatives_are_the_same_in_any_block_of_rows(random_trees, positive_rows):
    repeats = 300
    X = np.tile(positive_rows, (repeats, 1))
    for tree in random_trees[:5]:
        for differentiate in compute_gradient, compute_hessian:
            expected = np.concatenate([differentiate(tree, positive_rows)] * repeats)
            np.testing.assert_allclose(differentiate(tree, X), expected, rtol=1e-9, atol=1e-12)
