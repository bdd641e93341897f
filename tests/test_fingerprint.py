"""Random changes to random nested data: each is noticed, and each can be undone."""

import collections
import copy
import random
import sys

import pytest

from harness.environments import SHIM

sys.path.insert(0, str(SHIM))
from forkguard.state.fingerprint import Fingerprint, Reach, Restorer


class Holder:
    def __eq__(self, other):
        return vars(self) == vars(other)


REACH = Reach(lambda cls: cls is Holder)


def generate(rng, containers, depth=4):
    kind = rng.choice(["dict", "list", "tuple", "set", "deque", "holder", "ordered", *["leaf"] * (4 - depth)])
    if not depth or kind == "leaf":
        return rng.choice([1, "text", None, 2.5])
    children = [generate(rng, containers, depth - 1) for _ in range(rng.randrange(4) * (kind != "set"))]
    named = {f"k{n}": child for n, child in enumerate(children)}
    if kind == "tuple":
        return tuple(children)
    if kind == "holder":
        value = Holder()
        vars(value).update(named)
        containers.append(vars(value))
        return value
    makers = {"dict": dict(named), "ordered": collections.OrderedDict(named), "set": set(named), "list": children}
    containers.append(makers.get(kind, collections.deque(children)))
    return containers[-1]


def change(rng, container):
    if isinstance(container, dict):
        if container and rng.random() < 0.5:
            container[object()] = container.pop(list(container)[-1])
        else:
            container[rng.choice([*container, "new"])] = object()
    elif isinstance(container, set):
        container.add(object())
    elif container and rng.random() < 0.5:
        container[-1] = object()
    else:
        container.append(object())


@pytest.mark.parametrize("seed", range(4))
def test_changes_are_noticed_and_undone(seed):
    rng = random.Random(seed)
    for _ in range(300):
        containers = []
        root = [generate(rng, containers) for _ in range(3)]
        before, fingerprint = copy.deepcopy(root), Fingerprint([root], REACH)
        assert fingerprint.holds()
        for container in rng.sample([root, *containers], rng.randint(1, min(3, 1 + len(containers)))):
            change(rng, container)
        assert not fingerprint.holds()
        fingerprint.restore()
        assert root == before


@pytest.mark.parametrize("seed", range(4))
def test_many_values_are_restored_after_each_of_many_jobs(seed):
    rng, restorer = random.Random(seed), Restorer()
    roots = [[] for _ in range(200)]
    containers = [[root] for root in roots]
    for root, inside in zip(roots, containers, strict=True):
        root.append(generate(rng, inside, depth=2))
    before, fingerprints = copy.deepcopy(roots), [Fingerprint([root], REACH) for root in roots]
    for job in range(300):
        used = range(job // 20, 100 + job // 20)
        if rng.random() < 0.3:
            change(rng, rng.choice(containers[rng.choice(used)]))
        restorer.restore([fingerprints[index] for index in used])
        assert roots == before


def test_an_equal_value_of_another_type_is_a_change():
    value = {"enabled": 1}
    fingerprint = Fingerprint([value], REACH)
    value["enabled"] = True
    assert not fingerprint.holds()


def test_an_item_moved_between_neighbours_is_a_change():
    value = [["a", "b"], ["c"]]
    fingerprint = Fingerprint([value], REACH)
    value[1].insert(0, value[0].pop())
    assert not fingerprint.holds()
