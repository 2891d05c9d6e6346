# %% [markdown]
# # 1. A tree by hand
#
# Kolmogorov's superposition theorem says that a continuous function of many variables needs only
# addition and functions of one variable:
#
# $$g(x) = \sum_i g_i\Big(\sum_j g_{ij}(x_j)\Big)$$
#
# Read that as a tree. Its nodes add, and each **edge** carries a function of one variable, called a
# primitive, with coefficients to train.

# %%
import matplotlib.pyplot as plt
import numpy as np
from common import save_figure

import deap_kst as kst

linear, exponential = kst.PrimitiveSet(["linear", "exponential"], n_features=2)
print(linear, exponential, sep="\n")

# %% [markdown]
# An edge reads a feature, given by its index, or a node. Two inner edges meet at one middle node,
# and an outer edge takes their sum to the root. Each edge also has a weight, here 1.

# %%
inner = kst.Edge(linear, 0, params=(1.0, 0.0)), kst.Edge(linear, 1, params=(1.0, 0.0))
tree = kst.KSTTree([kst.Edge(exponential, kst.Node(kst.SUM, inner), params=(1.0, 1.0))])
print(tree)
print(tree.sympy())

# %% [markdown]
# The target $e^{-3x_0 + x_1}$ has this **structure**, but other **coefficients**. A memetic
# algorithm splits the work along that line: evolution searches for the structure, and local search
# fits the coefficients. Here is the local search alone. The evaluator trains a tree in place and
# returns its fitness, the mean squared error.

# %%
X = np.random.default_rng(0).uniform(size=(100, 2))
y = np.exp(-3 * X[:, 0] + X[:, 1])

initial_prediction = tree.predict(X)
(error,) = kst.LamarckianEvaluator(X, y)(tree)
print(f"error before training: {np.mean((initial_prediction - y) ** 2):.2g}, after: {error:.2g}")
print(tree.sympy().evalf(4))

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3), width_ratios=(3, 2))
kst.plot_tree(tree, X, ax=left)
right.plot(y, initial_prediction, ".", label="before training")
right.plot(y, tree.predict(X), ".", label="after")
right.set(xlabel="target", ylabel="prediction")
right.legend()
save_figure(figure, "tree")

# %% [markdown]
# Training cannot correct a wrong structure. With each feature under its own node, the tree is a sum
# of one function of $x_0$ and one of $x_1$, for any coefficients.

# %%
additive = kst.KSTTree(
    kst.Edge(exponential, kst.Node(kst.SUM, (edge,)), params=(1.0, 1.0)) for edge in inner
)
(additive_error,) = kst.LamarckianEvaluator(X, y, steps=500)(additive)
print(f"error of the wrong structure: {additive_error:.2g}")

# %% [markdown]
# **Exercise.** Build $x_0 x_1$ from `"logarithm"` and `"exponential"` edges.
