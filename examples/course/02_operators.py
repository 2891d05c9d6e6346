# %% [markdown]
# # 2. The operators
#
# Three operators create and vary structures. As everywhere in DEAP, they draw from the `random`
# module, change individuals in place and return a tuple, so clone a parent that you want to keep.

# %%
import random
from copy import deepcopy

import matplotlib.pyplot as plt
from common import create_sinc_problem, save_figure

import deap_kst as kst

random.seed(3)
X, _ = create_sinc_problem()
pset = kst.paper_primitives(n_features=2)


def plot_trees(trees, column_count):
    row_count = len(trees) // column_count
    size = 3.6 * column_count, 2.6 * row_count
    figure, axes = plt.subplots(row_count, column_count, figsize=size)
    for ax, (title, tree) in zip(axes.flat, trees.items(), strict=True):
        kst.plot_tree(tree, X, ax=ax).set_title(title, loc="left")
    return figure


# %% [markdown]
# **Generation.** `genKST` draws a number of middle nodes, connects features to them at random, and
# gives every edge a random primitive with random coefficients.

# %%
parent1, parent2 = (kst.KSTTree(kst.genKST(pset, min_=2, max_=2)) for _ in range(2))
print(parent1, parent2, sep="\n")

# %% [markdown]
# **Crossover.** `cxNode` swaps one middle node of each parent, with the edge above it and all those
# below. The coefficients are swapped too, so a child inherits both parents' training.

# %%
child1, child2 = kst.cxNode(deepcopy(parent1), deepcopy(parent2))
trees = {"parent 1": parent1, "parent 2": parent2, "child 1": child1, "child 2": child2}
save_figure(plot_trees(trees, column_count=2), "crossover")

# %% [markdown]
# **Mutation.** `mutEdge` either gives an edge another randomly initialised primitive, or deletes an
# edge that comes from a feature. `delete_pb` is the probability of a deletion.

# %%
(replaced,) = kst.mutEdge(deepcopy(parent1), pset, delete_pb=0)
(deleted,) = kst.mutEdge(deepcopy(parent1), pset, delete_pb=1)
mutants = {"parent": parent1, "another primitive": replaced, "an edge deleted": deleted}
save_figure(plot_trees(mutants, column_count=3), "mutation")

# %% [markdown]
# No operator adds a middle node, so a tree never has more of them than its ancestor of the first
# generation. Lesson 9 uses operators that grow trees.
#
# **Exercise.** Write a mutation that adds a node. `tree.edges` is the tuple of the root's edges,
# you may assign to it, and `genKST(pset, 1, 1)` returns a list with one new edge.
