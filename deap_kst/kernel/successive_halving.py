"""Expand random grammar rules at sites of a tree, and select one by successive halving.

All edges come from one *edge table*: the tree's own program, followed by the rules of a grammar.
An edge whose source is beyond the data's features is a nonterminal symbol, which a rule or a
subtree of the tree replaces.
"""

import math

import numpy as np

from deap_kst.kernel.jit import helper, kernel
from deap_kst.kernel.lm import add_gram, factorise, levenberg_marquardt, take_step
from deap_kst.kernel.sweeps import NODE, forward, new_tape, value_row
from deap_kst.trees.program import FIRST_NUMBER, FROM_SUM, INPUT, N_NUMBERS, OUTPUT, PARENT, SOURCE

# The symbols that stand for subtrees: the one at the site, the input of the site's edge, and a
# random one. The grammar's own symbols follow.
HOLE, INNER, PART, FIRST_SYMBOL = range(4)
# More columns of the edge table, after those of a program's links.
SIZE, ROUTINE, COST = 4, 5, 6

_MAX_WEIGHT_RATIO = 3.0


@helper
def _draw_uniform(state: np.ndarray) -> float:
    """Step Knuth's 64-bit linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) * 2.0**-53


@helper
def _expand_rule(
    grammar: tuple, site_data: tuple, rule: int, site: int, child: tuple, state: np.ndarray
) -> tuple[int, int, int]:
    """Write the tree with ``rule`` expanded at a site.

    Return the counts of edges and of free parameters, and the index of the new subtree's root.
    The edge count is 0 if the result does not fit in the ``child`` arrays.
    """
    (edge_table, table_numbers, is_free, rule_table, n_features), (sites, scales, n_host_edges) = (
        grammar,
        site_data,
    )
    rows, routines, links, numbers, free, stack = child
    n_edges = n_numbers = n_free = subtree_root = 0
    stack[0, 0], stack[0, 1], stack[0, 2], top = 0, -1, False, 1
    while top:
        top -= 1
        row, parent, is_copy = stack[top, 0], stack[top, 1], stack[top, 2]
        expansion, copied_site, symbol = row, -1, -1
        if row == sites[site, 1] and not is_copy:
            expansion, subtree_root = rule, n_edges
            row = rule if sites[site, 0] == OUTPUT else row
        while copied_site < 0 and edge_table[expansion, SOURCE] >= n_features:
            symbol = edge_table[expansion, SOURCE] - n_features
            if symbol >= FIRST_SYMBOL:
                expansion = (
                    n_host_edges
                    + rule_table[symbol, int(_draw_uniform(state) * rule_table.shape[1])]
                )
            else:
                copied_site = int(_draw_uniform(state) * len(sites)) if symbol == PART else site
        source, start, end, scale = (
            edge_table[expansion, SOURCE],
            expansion + 1,
            expansion + 1 + edge_table[expansion, SIZE],
            1.0,
        )
        if copied_site >= 0:
            side, edge, is_copy = (
                INPUT if symbol == INNER else sites[copied_site, 0],
                sites[copied_site, 1],
                True,
            )
            source = edge_table[edge, SOURCE] if side == INPUT else FROM_SUM
            start, end, scale = edge + side, edge + 1 + edge_table[edge, SIZE], scales[side, edge]

        first, count = edge_table[row, FIRST_NUMBER], edge_table[row, N_NUMBERS]
        if n_edges + top + end - start >= len(links) or n_numbers + count > len(numbers):
            return 0, 0, 0
        rows[n_edges], routines[n_edges] = row, edge_table[row, ROUTINE]
        links[n_edges, SOURCE], links[n_edges, PARENT] = source, parent
        links[n_edges, FIRST_NUMBER], links[n_edges, N_NUMBERS] = n_numbers, count
        for k in range(count):
            numbers[n_numbers + k] = table_numbers[first + k]
            if is_free[first + k]:
                free[n_free] = n_numbers + k
                n_free += 1
        if row >= n_host_edges and is_free[first]:
            magnitude = _MAX_WEIGHT_RATIO ** (2 * _draw_uniform(state) - 1) / scale
            numbers[n_numbers] *= magnitude if _draw_uniform(state) < 0.5 else -magnitude
        elif symbol == PART:
            numbers[n_numbers] /= scale
        while start < end:
            stack[top, 0], stack[top, 1], stack[top, 2] = start, n_edges, is_copy
            top, start = top + 1, start + 1 + edge_table[start, SIZE]
        n_edges, n_numbers = n_edges + 1, n_numbers + count
    return n_edges, n_free, subtree_root


@kernel(no_cpython_wrapper=True)
def _fit_subtree_weights(
    tree: tuple, numbers: np.ndarray, subtree_root: int, X: np.ndarray, target: tuple
) -> bool:
    """Fit the new subtree's term weights to the linearised target of the one it replaces."""
    (routines, links, free), (old_value, derivative, residual), n = tree, target, X.shape[1]
    tape, J, gram = new_tape(links, numbers, n), np.zeros((4, n)), np.zeros((8, 4))
    forward(routines, links, numbers, X, tape)
    weights, count, k = np.empty(3, np.int64), 0, 0
    for e in range(subtree_root + 1, len(links)):
        while k < len(free) - 1 and free[k] < links[e, FIRST_NUMBER]:
            k += 1
        if links[e, PARENT] == subtree_root and len(free) and free[k] == links[e, FIRST_NUMBER]:
            for i in range(n):
                J[count, i] = derivative[i] * tape[value_row(links, e), i]
            weights[count], count = free[k], count + 1
    for i in range(n):
        J[count, i] = residual[i] + derivative[i] * (
            old_value[i] - tape[4 * subtree_root + NODE, i]
        )
    add_gram(J, gram)
    factorise(gram, gram[7, :count], gram[4:])
    take_step(gram[4:], weights[:count], numbers, numbers)
    return gram[count, count] < math.inf


@kernel
def run_successive_halving(
    grammar: tuple,
    site_data: tuple,
    traced: tuple,
    data: tuple,
    powers: tuple[int, int],
    start_symbol: int,
    rungs: np.ndarray,
    candidate_count: int,
    penalty: float,
    null_loss: float,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return the best candidate's edge table rows, links and numbers, and the edge-step count.

    Each row of ``rungs`` gives a number of LM steps and a reduction factor ``k``: a candidate is
    promoted if it is in the best ``1/k`` of the rung so far, by ``log(loss) + penalty * cost``.
    """
    (edge_table, _, _, rule_table, _), (sites, _, n_host_edges), (values, derivatives, residual) = (
        grammar,
        site_data,
        traced,
    )
    capacity, state = 2 * n_host_edges + 64, np.empty(1, np.uint64)
    rows, routines = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    links, stack = np.empty((capacity, 4), np.int64), np.empty((capacity, 3), np.int64)
    numbers, free = np.empty(4 * capacity), np.empty(4 * capacity, np.int64)
    child = rows, routines, links, numbers, free, stack
    scores, rung_counts = np.empty((len(rungs), candidate_count)), np.zeros(len(rungs), np.int64)
    best_candidate = rows[:0], links[:0], numbers[:0]
    best_score, edge_steps, state[0] = math.inf, 0, seed
    for _ in range(candidate_count):
        rule = (
            n_host_edges + rule_table[start_symbol, int(_draw_uniform(state) * rule_table.shape[1])]
        )
        site = int(_draw_uniform(state) * len(sites))
        n_edges, n_free, subtree_root = _expand_rule(grammar, site_data, rule, site, child, state)
        if not n_edges:
            continue
        tree = routines[:n_edges], links[:n_edges], free[:n_free]
        candidate_numbers = numbers[
            : links[n_edges - 1, FIRST_NUMBER] + links[n_edges - 1, N_NUMBERS]
        ]
        side, edge = sites[site, 0], sites[site, 1]
        if not _fit_subtree_weights(
            tree,
            candidate_numbers,
            subtree_root,
            data[0][0],
            (values[side, edge], derivatives[side, edge], residual),
        ):
            continue
        cost = 0
        for e in range(n_edges):
            cost += edge_table[rows[e], COST]
        for rung in range(len(rungs)):
            loss, _, steps = levenberg_marquardt(
                *tree,
                candidate_numbers,
                data,
                powers,
                rungs[rung, 0],
                1e-3,
                null_loss,
                np.bool_(False),
            )
            edge_steps += (steps + 2) * n_edges
            score, better_count = math.log(loss + 1e-24 * null_loss) + penalty * cost, 0
            if score < best_score:
                best_score = score
                best_candidate = rows[:n_edges].copy(), tree[1].copy(), candidate_numbers.copy()
            if not score < math.inf:
                break
            for earlier_score in scores[rung, : rung_counts[rung]]:
                better_count += earlier_score < score
            scores[rung, rung_counts[rung]] = score
            rung_counts[rung] += 1
            if better_count * rungs[rung, 1] >= rung_counts[rung]:
                break
    return *best_candidate, edge_steps
