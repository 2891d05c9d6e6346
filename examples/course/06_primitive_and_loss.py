# %% [markdown]
# # 6. Your own primitive and loss
#
# Primitives bring domain knowledge into the search. This signal is a damped oscillation, and its
# noise decays too. We train on its start, and test on what follows.

# %%
import random

import autograd.numpy as anp
import matplotlib.pyplot as plt
import numpy as np
from common import SEEDS, create_paper_toolbox, print_quartiles, save_figure
from deap import tools

import deap_kst as kst


def compute_signal(t):
    return 2 * np.exp(-0.4 * t) * np.sin(5 * t + 1)


rng = np.random.default_rng(0)
t, t_test = rng.uniform(0, 3, 300), np.linspace(3, 6, 200)
y = compute_signal(t) + rng.normal(0, 0.4 * np.exp(-0.6 * t))

# %% [markdown]
# A primitive is a formula in `x`. Its other names are its parameters, in alphabetical order, and
# `init` draws their starting values. Its derivatives and its compiled code follow from that.

# %%
ringing = kst.Primitive(
    "ringing",
    "a * exp(-b*x) * sin(c*x + d)",
    init=lambda rng: (rng.gauss(0, 1), rng.uniform(0, 1), rng.uniform(1, 8), rng.uniform(0, 6)),
)
primitive_sets = {
    "the paper's set": kst.paper_primitives(1),
    "ringing and linear": kst.PrimitiveSet([ringing, "linear"], 1),
}


def evolve_tree(pset, seed):
    random.seed(seed)
    evaluator = kst.LamarckianEvaluator(t[:, None], y, edge_penalty=0.005)
    toolbox = create_paper_toolbox(evaluator, pset, max_nodes=2)
    population, _ = kst.eaSMPF(toolbox.population(20), toolbox, ngen=10)
    return tools.selBest(population, 1)[0]


def compute_test_error(tree):
    return np.mean((tree.predict(t_test[:, None]) - compute_signal(t_test)) ** 2)


trees = {name: [evolve_tree(pset, seed) for seed in SEEDS] for name, pset in primitive_sets.items()}
errors = {name: list(map(compute_test_error, best_trees)) for name, best_trees in trees.items()}
print_quartiles(errors)

# %% [markdown]
# Both sets fit the training rows, but only the right primitive extrapolates.
#
# A loss is a function of `autograd.numpy` that returns a value for each row. The pinball loss is
# minimal when a given fraction of the rows lies below the formula, so two such fits give a band. We
# take the fittest tree, add an edge that can follow the noise, and train that by Adam.

# %%
best = tools.selBest(trees["ringing and linear"], 1)[0]
(exponential,) = kst.PrimitiveSet(["exponential"], 1)


def fit_quantile(quantile):
    def pinball_loss(y, prediction):
        return anp.maximum(quantile * (y - prediction), (quantile - 1) * (y - prediction))

    tree = kst.KSTTree([*best.edges, kst.Edge(exponential, 0, params=(0.0, 0.5))])
    kst.LamarckianEvaluator(t[:, None], y, loss=pinball_loss, steps=200, learning_rate=0.005)(tree)
    return tree


low, high = fit_quantile(0.1), fit_quantile(0.9)
coverage = np.mean((low.predict(t[:, None]) < y) & (y < high.predict(t[:, None])))
print(f"{coverage:.0%} of the rows lie between the 10% and the 90% formulas")

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True)
grid = np.linspace(0, 6, 400)
for name, best_trees in trees.items():
    left.plot(grid, tools.selBest(best_trees, 1)[0].predict(grid[:, None]), label=name)
left.plot(t_test, compute_signal(t_test), "k:", label="the signal")
left.set(title="The fittest tree of each set", ylim=(-2.5, 3))
left.legend()
t_sorted = np.sort(t)[:, None]
right.fill_between(t_sorted[:, 0], low.predict(t_sorted), high.predict(t_sorted), alpha=0.4)
right.set(title="The 10% and 90% formulas")
for ax in left, right:
    ax.plot(t, y, ".", color="grey", markersize=3, zorder=0)
    ax.set_xlabel("t")
save_figure(figure, "primitive-and-loss")

# %% [markdown]
# **Exercise.** Leave out `init`, so that frequencies start near 0. What happens to the quartiles?
