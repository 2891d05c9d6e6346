# %% [markdown]
# # 3. SMPF from a toolbox
#
# Here is the whole of the paper's algorithm. Each generation, `eaSMPF` trains all 20 trees, keeps
# the best 4, and refills the population with their children. One line makes it *memetic*:
# `evaluate` improves a tree before it scores it.

# %%
import random
from functools import partial

import numpy as np
from deap import base, creator, tools

import deap_kst as kst

random.seed(0)
X = np.random.default_rng(0).uniform(size=(1100, 2))
y = X[:, 0] * X[:, 1] / (X[:, 0] ** 2 + X[:, 1])
train, test = slice(100), slice(100, None)

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("Individual", kst.KSTTree, fitness=creator.FitnessMin)

pset = kst.paper_primitives(n_features=2)
generate = partial(kst.genKST, pset, min_=1, max_=3)
toolbox = base.Toolbox()
toolbox.register("individual", tools.initIterate, creator.Individual, generate)
toolbox.register("mate", kst.cxNode)
toolbox.register("mutate", kst.mutEdge, pset=pset)
toolbox.register("evaluate", kst.LamarckianEvaluator(X[train], y[train], edge_penalty=1e-7))

stats = tools.Statistics(lambda tree: tree.fitness.values[0])
stats.register("best", np.min)
stats.register("median", np.median)
hall_of_fame = tools.HallOfFame(1)
population = [toolbox.individual() for _ in range(20)]
kst.eaSMPF(
    population, toolbox, survivors=4, ngen=15, stats=stats, halloffame=hall_of_fame, verbose=True
)

r2 = 1 - np.mean((hall_of_fame[0].predict(X[test]) - y[test]) ** 2) / y[test].var()
print(hall_of_fame[0], f"R² on test rows: {r2:.5f}", sep="\n")

# %% [markdown]
# The fitness is the error plus `edge_penalty` for each edge, so of two trees with equal error the
# smaller survives.
#
# **Exercise.** This evaluator trains by Levenberg–Marquardt. Pass `optimizer="descent"` for the
# paper's gradient descent, and compare. Then register a `select` and run DEAP's `eaSimple`.
