"""Random decision trees, as each of the operators lists them, and a plain walk that gives their scores."""

import operator
import random
from dataclasses import dataclass, field

import numpy as np
from onnx import numpy_helper

from .cases import Case, op, with_output_types

TESTS = {
    "LEQ": operator.le,
    "LT": operator.lt,
    "GTE": operator.ge,
    "GT": operator.gt,
    "EQ": operator.eq,
    "NEQ": operator.ne,
    "MEMBER": lambda x, members: x in members,
}
ORDERS = ["LEQ", "LT", "GTE", "GT"]
COMPARISONS = [*ORDERS, "EQ", "NEQ"]
EDGES = [0.0, -0.0, 1.0, -1.0, 2.0, 3.0, 0.5, np.inf, -np.inf, *map(float, np.float32([0.1, 1e-45, -3.4e38]))]


@dataclass(eq=False)
class Branch:
    """A leaf is a dict, from targets to weights."""

    mode: str
    feature: int
    threshold: object  # a list, for MEMBER
    if_true: object
    if_false: object
    is_true_if_missing: bool = False


@dataclass
class Nursery:
    """Grows trees. The weights are multiples of 1/64, so that their sums are exact."""

    modes: list = field(default_factory=lambda: ORDERS)
    thresholds: list = field(default_factory=lambda: EDGES)
    features: int = 5
    dice: random.Random = field(default_factory=lambda: random.Random(0))

    def tree(self, leaves, targets=lambda: [0], least_weight=-64):
        dice = self.dice
        if leaves == 1:
            return {target: dice.randint(least_weight, 64) / 64 for target in targets()}
        mode, part = dice.choice(self.modes), dice.randint(1, leaves - 1)
        members = dice.choices(self.thresholds, k=dice.randint(1, 5))
        children = (self.tree(count, targets, least_weight) for count in [part, leaves - part])
        threshold = members if mode == "MEMBER" else members[0]
        branch = Branch(mode, dice.randrange(self.features), threshold, *children, dice.random() < 0.5)
        branch.is_true_if_missing |= mode == "NEQ"  # ONNX Runtime knows no other way
        return branch

    def rows(self, count, dtype=np.float32):
        """Values on the thresholds and next to them, and NaNs of both signs."""
        with np.errstate(over="ignore"):
            on = np.array(self.thresholds).astype(dtype)
            values = [*on, *on, *np.nextafter(on, dtype(np.inf)), *np.nextafter(on, dtype(-np.inf))]
        values += [np.nan, -np.nan] * (len(values) // 16 + 1)
        return np.array(self.dice.choices(values, k=count * self.features), dtype).reshape(
            count, self.features
        )


def nodes_of(tree):
    """Each once, the root first."""
    nodes, seen = [tree], {id(tree)}
    for node in nodes:
        for child in [node.if_true, node.if_false] if isinstance(node, Branch) else []:
            if id(child) not in seen:
                seen.add(id(child))
                nodes.append(child)
    return nodes


def ml_op(name, x, version, **attributes):
    case = op(name, x, domain="ai.onnx.ml", outputs=1 + name.endswith("Classifier"), **attributes)
    case.model.opset_import[1].version = version
    for value in case.model.graph.output:
        value.ClearField("type")
    return Case(with_output_types(case.model), case.inputs)


def lists_by_id(trees, prefix, as_tensor=False):
    nodes, votes = [], []
    for number, tree in enumerate(trees):
        listed = nodes_of(tree)
        ids = {id(node): position for position, node in enumerate(listed)}
        for i, n in enumerate(listed):
            if isinstance(n, Branch):
                test = f"BRANCH_{n.mode}", n.feature, float(n.threshold), int(n.is_true_if_missing)
                nodes.append((number, i, *test, ids[id(n.if_true)], ids[id(n.if_false)]))
            else:
                nodes.append((number, i, "LEAF", 0, 0.0, 0, 0, 0))
                votes += [(number, i, *vote) for vote in n.items()]
    names = "treeids nodeids modes featureids values missing_value_tracks_true truenodeids falsenodeids"
    lists = columns_of("nodes", names, nodes) | columns_of(prefix, "treeids nodeids ids weights", votes)
    for name in ["nodes_values", f"{prefix}_weights"] if as_tensor else []:
        lists[f"{name}_as_tensor"] = numpy_helper.from_array(np.float64(lists.pop(name)))
    return lists


def columns_of(prefix, names, records):
    pairs = zip(names.split(), zip(*records, strict=True), strict=True)
    return {f"{prefix}_{name}": list(column) for name, column in pairs}


def regressor(trees, x, targets=1, as_tensor=False, **attributes):
    lists = lists_by_id(trees, "target", as_tensor)
    return ml_op("TreeEnsembleRegressor", x, 3, n_targets=targets, **lists | attributes)


def classifier(trees, x, labels, **attributes):
    kind = "strings" if isinstance(labels[0], str) else "int64s"
    lists = lists_by_id(trees, "class") | {f"classlabels_{kind}": labels}
    return ml_op("TreeEnsembleClassifier", x, 3, **lists | attributes)


def tree_ensemble(trees, x, targets=1, **attributes):
    """Each tree must have a branch, and each leaf one vote."""
    nodes = [node for tree in trees for node in nodes_of(tree)]
    branches, leaves = ([node for node in nodes if isinstance(node, kind)] for kind in [Branch, dict])
    positions = {id(node): i for listed in [branches, leaves] for i, node in enumerate(listed)}

    def record(n):
        children = [(positions[id(c)], int(isinstance(c, dict))) for c in [n.if_true, n.if_false]]
        test = list(TESTS).index(n.mode), 0 if n.mode == "MEMBER" else n.threshold
        return n.feature, *test, int(n.is_true_if_missing), *children[0], *children[1]

    names = "featureids modes splits missing_value_tracks_true truenodeids trueleafs falsenodeids falseleafs"
    lists = columns_of("nodes", names, map(record, branches))
    lists |= columns_of("leaf", "targetids weights", (vote for leaf in leaves for vote in leaf.items()))
    if members := [value for n in branches if n.mode == "MEMBER" for value in [*n.threshold, np.nan]]:
        lists["membership_values"] = members
    for name in lists.keys() & {"nodes_modes", "nodes_splits", "leaf_weights", "membership_values"}:
        lists[name] = numpy_helper.from_array(np.array(lists[name], "u1" if "modes" in name else x.dtype))
    lists["tree_roots"] = [positions[id(tree)] for tree in trees]
    return ml_op("TreeEnsemble", x, 5, n_targets=targets, **lists | attributes)


def walked(trees, x, targets=1, aggregate=sum):
    """Python compares its floats exactly."""

    def leaf(node, row):
        while isinstance(node, Branch):
            value = row[node.feature]
            holds = node.is_true_if_missing if value != value else TESTS[node.mode](value, node.threshold)
            node = node.if_true if holds else node.if_false
        return node

    def scores(row):
        leaves = [leaf(tree, row) for tree in trees]
        return [aggregate([v[target] for v in leaves if target in v] or [0]) for target in range(targets)]

    return np.array([scores(row) for row in x.tolist()], np.float32).reshape(len(x), targets)


def mixed_forest(rows):
    """Sets and all comparisons, with more targets than a GPU's team takes at once."""
    nursery = Nursery(list(TESTS), [1.0, 2.0, 3.0, 4.0, 7.0])
    trees = [nursery.tree(9, lambda: [nursery.dice.randrange(11)]) for _ in range(150)]
    return tree_ensemble(trees, nursery.rows(rows), 11)
