from random import Random

import pytest
from deap import base

import deap_kst as kst
from deap_kst.trees.edges import constant


@pytest.mark.parametrize(("cxpb", "operator"), [(0, "mutate"), (1, "mate")])
def test_variation_cycles_through_clones_of_the_parents(cxpb, operator):
    parents = [kst.Individual([constant(float(index))], (1.0, 2.0)) for index in range(3)]
    calls, toolbox = [], base.Toolbox()

    def record_call(name, *trees):
        calls.append((name, *map(parents.index, trees)))
        return trees

    toolbox.register("mate", record_call, "mate")
    toolbox.register("mutate", record_call, "mutate")
    children = kst.varSMPF(parents, toolbox, 7, cxpb, Random(0))
    assert [call[:2] for call in calls] == [(operator, index % 3) for index in range(7)]
    assert all(call[1] not in call[2:] for call in calls)
    assert not any(child.fitness.valid for child in children)
    assert all(parent.fitness.valid for parent in parents)


def test_more_survivors_than_trees_is_an_error():
    with pytest.raises(ValueError, match="population size 1, not 4"):
        kst.eaSMPF([kst.Individual([constant(1.0)])], base.Toolbox())
