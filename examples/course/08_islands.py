# %% [markdown]
# # 8. Islands
#
# Truncation selection soon fills a population with one lineage. Islands evolve separately, so
# several lineages persist, and migration lets crossover combine them. We compare three topologies
# with 48 trees and the same number of evaluations. `migRing` is DEAP's: it moves each island's best
# tree to the next.

# %%
import random

import matplotlib.pyplot as plt
import numpy as np
from common import (
    SEEDS,
    create_paper_toolbox,
    create_sinc_problem,
    plot_quartiles,
    print_quartiles,
    save_figure,
)
from deap import tools

import deap_kst as kst

TREE_COUNT, EPOCH_COUNT, GENERATION_COUNT = 48, 6, 4
X, y = create_sinc_problem()
toolbox = create_paper_toolbox(kst.LamarckianEvaluator(X, y, steps=10))


def get_structure(tree):
    return tuple(edge.primitive.name for edge in tree.root.walk())


def run_search(n_islands, migrate, seed):
    """Return the minimum error and the number of different structures after each epoch."""
    random.seed(seed)
    islands = [toolbox.population(TREE_COUNT // n_islands) for _ in range(n_islands)]
    history = []
    for _ in range(EPOCH_COUNT):
        for island in islands:
            kst.eaSMPF(island, toolbox, survivors=len(island) // 4, ngen=GENERATION_COUNT)
        elite = [tree for island in islands for tree in tools.selBest(island, len(island) // 4)]
        error = min(tree.fitness.values[0] for tree in elite)
        history.append((error, len(set(map(get_structure, elite)))))
        if migrate:
            tools.migRing(islands, 1, tools.selBest)
    return history


topologies = {
    "one population": (1, False),
    "4 isolated islands": (4, False),
    "4 in a ring": (4, True),
}
histories = {
    name: np.array([run_search(*topology, seed) for seed in SEEDS])
    for name, topology in topologies.items()
}
errors = {name: runs[:, -1, 0] for name, runs in histories.items()}
structures = {name: runs[:, -1, 1].mean() for name, runs in histories.items()}
print_quartiles(errors)
for name, count in structures.items():
    print(f"{name}: {count:.1f} structures among the {TREE_COUNT // 4} survivors")

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4))
epochs = np.arange(1, EPOCH_COUNT + 1)
for name, runs in histories.items():
    plot_quartiles(left, epochs, runs[:, :, 0], name)
    plot_quartiles(right, epochs, runs[:, :, 1], name)
left.set(xlabel="epoch", ylabel="minimum training error", yscale="log")
right.set(xlabel="epoch", ylabel="structures among the survivors", ylim=0)
left.legend()
save_figure(figure, "islands")

# %% [markdown]
# Islands preserve diversity, and migration trades some of it for accuracy: four islands in a ring
# do better than four isolated ones. On a problem this easy they do not beat one population, whose
# band overlaps the ring's throughout. Diversity protects against local optima, and this problem has
# few. Islands also communicate only once per epoch, so they parallelise well.
#
# **Exercise.** Give each island another `edge_penalty`, or other primitives.
