# %% [markdown]
# # 4. Lamarck, Baldwin, or no learning
#
# What should happen to the coefficients that a tree learns?
#
# | `learning` | its fitness is that of | its children inherit |
# |---|---|---|
# | `"lamarckian"` | the trained tree | the trained coefficients |
# | `"baldwinian"` | the trained tree | its initial coefficients |
# | `"none"` | the untrained tree | its initial coefficients |
#
# A fair comparison needs three things. **Equal cost:** learning makes a generation more expensive,
# so we count passes over the data instead of generations. **Many seeds:** a single run proves
# nothing. **Coefficient mutation** for the variants that do not inherit training, so half of all
# mutations here add Gaussian noise to the coefficients.

# %%
import random

import matplotlib.pyplot as plt
import numpy as np
from common import (
    SEEDS,
    compute_learning_curve,
    create_sinc_problem,
    plot_quartiles,
    print_quartiles,
    save_figure,
)

import deap_kst as kst

BUDGET = 5000
X, y = create_sinc_problem()
pset = kst.paper_primitives(n_features=2)


def mutate_tree(tree):
    if random.random() < 0.5:
        return kst.mutEdge(tree, pset)
    numbers = tree.numbers.copy()
    for index in tree.program.free:
        numbers[index] += random.gauss(0, 0.1)
    tree.numbers = numbers
    return (tree,)


def run_search(learning, seed):
    evaluator = kst.LamarckianEvaluator(X, y, steps=10, learning=learning)
    return compute_learning_curve(evaluator, BUDGET, seed, mutate_tree)


curves = {
    learning: np.array([run_search(learning, seed) for seed in SEEDS])
    for learning in ("lamarckian", "baldwinian", "none")
}
errors = {learning: runs[:, -1] for learning, runs in curves.items()}
print_quartiles(errors)

# %%
figure, ax = plt.subplots(figsize=(6.5, 3.6))
costs = np.arange(100, BUDGET + 1, 20)
for learning, runs in curves.items():
    plot_quartiles(ax, costs, runs[:, costs], learning)
ax.set(xlabel="cost (passes over the data)", ylabel="minimum training error", yscale="log")
ax.legend()
save_figure(figure, "inheritance")

# %% [markdown]
# Lines are medians over the seeds, and bands are interquartile ranges. Any learning beats none, and
# inheriting it is better again: a Lamarckian lineage accumulates its training, while each
# Baldwinian tree starts from untrained coefficients.
#
# Two caveats. A training step does more arithmetic than an evaluation, so this cost measure favours
# learning. And the problem here is stationary, which favours Lamarckian inheritance.
#
# **Exercise.** Raise `steps` to 100. What happens to the gap between Lamarck and Baldwin, and why?
