# %% [markdown]
# # 10. Your operator in the estimator
#
# To test a new operator you do not have to rebuild scaling, islands and model selection.
# `KSTRegressor(customize_toolbox=...)` passes each island's toolbox to your function first.
#
# The data is a spectrum with four narrow peaks. We know that it consists of peaks, and the built-in
# mutations do not.

# %%
import random

import matplotlib.pyplot as plt
import numpy as np
from common import SEEDS, print_quartiles, save_figure

import deap_kst as kst

NOISE = 0.02
PEAKS = [(1.0, 430, 4), (0.6, 486, 6), (1.4, 589, 3), (0.8, 656, 5)]
wavelength = np.linspace(400, 700, 300)
X = wavelength[:, None]
spectrum = sum(height * np.exp(-(((wavelength - at) / width) ** 2)) for height, at, width in PEAKS)
y = spectrum + np.random.default_rng(0).normal(0, NOISE, len(X))

# %% [markdown]
# A mutation changes a tree in place and returns it in a tuple. This one adds a Gaussian at the
# largest residual, and leaves the exact position and width to training. Islands work on scaled
# rows, so it reads them from `toolbox.guide.data` and not from `X`.

# %%
gaussian, identity, constant = kst.PrimitiveSet(["gaussian", "identity", "constant"], 1)


def mutAddPeak(tree, data):
    x, residual = data.X[:, 0], data.y - tree.predict(data.X)
    row, width = np.argmax(residual), np.ptp(x) * random.uniform(0.005, 0.05)
    argument = kst.Edge(identity, 0, 1 / width), kst.Edge(constant, 0, -x[row] / width)
    tree.edges = [*tree.edges, kst.Edge(gaussian, kst.Node(kst.SUM, argument), residual[row])]
    return (tree,)


def add_peak_mutation(toolbox):
    toolbox.add_mutation(mutAddPeak, weight=0.2, data=toolbox.guide.data)


# %% [markdown]
# `weight=0.2` makes it a fifth as frequent as all built-in mutations together. The estimator seeds
# `random` for each island, so the result depends on `random_state` alone, for any `n_jobs`.

# %%
customizers = {"built-in operators": None, "with mutAddPeak": add_peak_mutation}
models = {
    name: [
        kst.KSTRegressor(n_rounds=2, customize_toolbox=customize, random_state=seed).fit(X, y)
        for seed in SEEDS[:5]
    ]
    for name, customize in customizers.items()
}
errors = {
    name: [np.mean((model.predict(X) - spectrum) ** 2) for model in fitted]
    for name, fitted in models.items()
}
print_quartiles(errors)

# %% [markdown]
# `operator_stats_` shows what each operator cost, and how many of its children entered the shared
# Pareto front.

# %%
statistics = sum(model.operator_stats_ for model in models["with mutAddPeak"])
print(statistics.sort_values("front_entries", ascending=False).head(6).round(3))

figure, ax = plt.subplots(figsize=(8, 3.4))
ax.plot(wavelength, y, ".", color="grey", markersize=3)
for name, fitted in models.items():
    ax.plot(wavelength, fitted[0].predict(X), label=name)
ax.set(xlabel="wavelength", ylabel="intensity")
ax.legend(loc="upper left")
save_figure(figure, "custom-operator")

# %% [markdown]
# The statistics show that an operator is used well; only the comparison over seeds shows that the
# search is better with it, because another operator might have found the same trees.
#
# **Exercise.** Replace the selection by DEAP's `selTournament`. Does the result depend on `n_jobs`?
