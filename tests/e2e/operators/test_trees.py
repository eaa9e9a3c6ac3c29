"""Ensembles of trees: what each operator means, and what is refused. test_forests.py has the templates."""

import numpy as np
import onnx
import pytest

from harness import assert_close, check, check_against, compile_case, integers, normal, reference, refused
from harness.forests import (
    COMPARISONS,
    EDGES,
    TESTS,
    Branch,
    Nursery,
    classifier,
    regressor,
    tree_ensemble,
    walked,
)
from harness.sweeps import side_by_side

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]


def test_values_on_thresholds_and_missing_ones():
    nursery = Nursery(COMPARISONS, [*EDGES, np.nan])
    trees = [nursery.tree(leaves) for leaves in [1, 2, 3, 5, 8, 13] * 5]
    features = [nursery.rows(200), nursery.rows(200, np.float64)]
    check(side_by_side(regressor(trees, x) for x in features), tolerance=0)
    features = [integers(20, 5, low=-2, high=5, dtype=dtype) for dtype in [np.int32, np.int64]]
    check_against([(regressor(trees, x), walked(trees, x)) for x in features], tolerance=0)


def test_only_its_flag_decides_where_nan_goes():
    """In ONNX Runtime, NaN always takes the true branch of a test for inequality."""
    tests = [(threshold, flag) for threshold in [1.0, np.nan] for flag in [False, True]]
    trees = [
        Branch("NEQ", 0, threshold, {i: 1.0}, {i: 0.0}, flag) for i, (threshold, flag) in enumerate(tests)
    ]
    x = np.float32([[np.nan], [1], [np.inf]])
    expected = np.float32([[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    check_against([(regressor(trees, x, 4), expected)], tolerance=0)


def test_float64_thresholds_are_not_rounded():
    nursery = Nursery(
        COMPARISONS, [0.1, -0.1, 1 / 3, 0.5, 1 + 1e-12, 1e-60, -1e-60, 1e60, -1e60, 2**24 + 1.0]
    )
    trees = [nursery.tree(6) for _ in range(30)]
    features = [nursery.rows(200), nursery.rows(20, np.float64), integers(20, 5, low=2**24, high=2**24 + 3)]
    check_against([(regressor(trees, x, as_tensor=True), walked(trees, x)) for x in features], tolerance=0)


def test_sets_in_each_type():
    nursery = Nursery(list(TESTS), [0.0, -0.0, 1.0, 2.0, 3.0, 0.5, -7.0, 1000.0, np.inf, -np.inf])
    trees = [nursery.tree(7, lambda: [nursery.dice.randrange(3)]) for _ in range(12)]
    features = [nursery.rows(100, dtype) for dtype in [np.float16, np.float32, np.float64]]
    pairs = [(tree_ensemble(trees, x, 3), walked(trees, x, 3).astype(x.dtype)) for x in features]
    check_against(pairs, tolerance=0, bind=True)


def test_a_chain_of_equalities_may_share_its_child():
    nursery = Nursery(thresholds=[0.0, 1.0, 2.0, 3.0, 4.0], features=2)

    def chain(rest, shared):
        for member in nursery.dice.choices(nursery.thresholds, k=4):
            rest = Branch("EQ", int(nursery.dice.random() < 0.2), member, shared, rest, member == 2)
        return rest

    trees = [chain(chain(nursery.tree(2), nursery.tree(1)), nursery.tree(3)) for _ in range(20)]
    x = nursery.rows(200)
    check_against([(regressor(trees, x), walked(trees, x))], tolerance=0)


def test_aggregates_and_transforms():
    nursery = Nursery()
    x = nursery.rows(30)
    trees = [nursery.tree(5, lambda: [0, 1, nursery.dice.choice([2, 3])]) for _ in range(3)]
    options = zip(["SUM", "AVERAGE", "MIN", "MAX"], TRANSFORMS, strict=True)
    older = [
        regressor(
            trees, x, 5, aggregate_function=name, post_transform=transform, base_values=[0.5, -1, 0, 0, 0]
        )
        for name, transform in options
    ]
    chances = [Branch("LT", 0, 0.0, {0: 0.1, 1: 0.9}, {0: 0.6, 1: 0.4})]
    check(side_by_side([*older, regressor(chances, x, 2, post_transform="PROBIT")]))


def test_aggregates_and_transforms_by_number():
    """ONNX Runtime takes the softmax for the logistic function here, and the reverse."""
    nursery = Nursery()
    x = nursery.rows(30)
    trees = [nursery.tree(5, lambda: [nursery.dice.randrange(3)]) for _ in range(4)]
    sums, least, most = (walked(trees, x, 3, aggregate) for aggregate in [sum, min, max])
    shares = np.exp(sums) / np.exp(sums).sum(axis=1, keepdims=True)
    answers = [(0, 0, sums / 4), (1, 1, shares), (2, 2, 1 / (1 + np.exp(-least))), (3, 0, most)]
    check_against(
        [(tree_ensemble(trees, x, 3, aggregate_function=a, post_transform=p), y) for a, p, y in answers]
    )


def test_classifiers():
    nursery = Nursery()
    x = nursery.rows(40)

    def trees(targets, count=4, least_weight=-64):
        return [nursery.tree(6, lambda: targets, least_weight) for _ in range(count)]

    margins, chances = trees([0]), trees([0], count=1, least_weight=0)
    boosted = [*trees([0]), *trees([1]), *trees([2])]
    cases = [
        classifier(trees([0, 1, 2]), x, ["ant", "bee", "cat"]),
        classifier(boosted, x, [7, -3, 5], post_transform="SOFTMAX", base_values=[0.25, 0, -0.5]),
        classifier(margins, x, ["no", "yes"], post_transform="LOGISTIC", base_values=[0.25]),
        classifier(margins, x, [5, 7]),
        classifier(margins, x, [5, 7], base_values=[0.25, 0]),
        classifier(trees([1]), x, [5, 7], post_transform="LOGISTIC"),
        *(classifier(chances, x, [5, 7], post_transform=transform) for transform in TRANSFORMS[:2]),
    ]
    check(side_by_side(cases))


def test_two_classes_with_a_score_each_take_the_higher():
    """ONNX Runtime gives 0 or 1 here, by the sign of the second score."""
    tree = Branch("LT", 0, 0.0, {0: 0.75, 1: 0.25}, {0: 0.25, 1: 0.75})
    case = classifier([tree], np.float32([[-1], [1]]), [5, 7])
    assert_close(compile_case(case).run(case.inputs), reference(case) | {"y0": np.int64([5, 7])})


def test_a_margin_needs_no_negative_weight():
    """ONNX Runtime takes 0.25 for a probability here, and so gives the first label to both rows."""
    tree = Branch("LT", 0, 0.0, {0: 0.0}, {0: 0.5})
    case = classifier([tree], np.float32([[-1], [1]]), [5, 7], post_transform="LOGISTIC", base_values=[-0.25])
    assert_close(compile_case(case).run(case.inputs), reference(case) | {"y0": np.int64([5, 7])})


def test_ids_may_come_in_any_order():
    lists = {
        "nodes_treeids": [9, 4, 9, 9],
        "nodes_nodeids": [30, 5, 10, -2],
        "nodes_modes": ["BRANCH_LT", "LEAF", "LEAF", "LEAF"],
        "nodes_truenodeids": [-2, 0, 0, 0],
        "nodes_falsenodeids": [10, 0, 0, 0],
        "target_treeids": [9, 9, 4],
        "target_nodeids": [10, -2, 5],
        "target_weights": [1.0, 2.0, 4.0],
    }
    case = regressor([Branch("LT", 0, 0.0, {0: 0}, {0: 0}), {0: 0}], np.float32([[-1], [1]]), **lists)
    assert compile_case(case).run(case.inputs)["y0"].tolist() == [[6], [5]]


def test_one_target_counts_a_repeated_vote_once():
    votes = {"target_treeids": [0] * 4, "target_nodeids": [1, 1, 2, 2], "target_ids": [0] * 4}
    tree = Branch("LT", 0, 0.0, {0: 0}, {0: 0})
    case = regressor([tree], np.float32([[-1], [1]]), **votes, target_weights=[1.0, 2.0, 4.0, 4.0])
    assert compile_case(case).run(case.inputs)["y0"].tolist() == [[3], [4]]


def test_a_tree_may_be_very_deep_and_wide():
    depth, features, tree = 100_000, 40_000, {0: -1.0}
    for level in reversed(range(depth)):
        tree = Branch("LEQ", level % features, level, {0: float(level)}, tree)
    case = regressor([tree], np.float32([[0], [77_777], [depth - 1], [depth], [np.nan]]).repeat(features, 1))
    assert compile_case(case).run(case.inputs)["y0"].ravel().tolist() == [0, 77_777, depth - 1, -1, -1]


def test_trees_may_be_single_leaves():
    cases = [regressor([{0: 1.0}, {1: 2.0}], normal(rows, 2), 2) for rows in [1, 200]]
    check(side_by_side(cases))


def test_shared_children_are_not_copied():
    tree = Branch("LT", 0, 0.0, {0: 1.0}, {0: 2.0})
    for level in range(200):
        tree = Branch("LT", 1, level, tree, Branch("GT", 1, 500.0, {0: 3.0}, tree))
    x = np.float32([[-1, 5], [1, 300], [1, 501]] * 50)
    assert compile_case(case := regressor([tree], x)).run(case.inputs)["y0"].tolist() == [[1], [2], [3]] * 50


SMALL = [Branch("LT", 0, 0.0, Branch("LT", 1, 0.0, {0: 1.0}, {0: 2.0}), {0: 3.0})]


@pytest.mark.parametrize(
    ("build", "attributes", "message"),
    [
        (regressor, {"nodes_truenodeids": [1, 0, 0, 0, 0]}, "a cycle leads back to node 0 of tree 0"),
        (regressor, {"nodes_falsenodeids": [2, 9, 0, 0, 0]}, "node 1 of tree 0 has the child 9"),
        (regressor, {"nodes_featureids": [0, 2, 0, 0, 0]}, "node 1 of tree 0 tests feature 2"),
        (regressor, {"nodes_featureids": [-1, 1, 0, 0, 0]}, "node 0 of tree 0 tests feature -1"),
        (regressor, {"nodes_nodeids": [0, 1, 2, 3, 3]}, "node 3 of tree 0 is listed twice"),
        (regressor, {"nodes_values": [0.0]}, "nodes_values has 1 entries, but nodes_treeids has 5"),
        (regressor, {"nodes_modes": ["BRANCH_LT", "TWIG", *["LEAF"] * 3]}, 'unknown mode "TWIG"'),
        (regressor, {"target_ids": [0, 0, 1]}, "node 4 of tree 0 votes for target 1"),
        (regressor, {"target_nodeids": [2, 3, 8]}, "a weight is for node 8 of tree 0"),
        (regressor, {"target_weights": [1.0]}, "target_weights has 1 entries"),
        (regressor, {"base_values": [1.0, 2.0]}, "2 base values for 1 targets"),
        (
            tree_ensemble,
            {"nodes_trueleafs": [0, 0], "nodes_truenodeids": [1, 1]},
            "cycle leads back to node 1",
        ),
        (tree_ensemble, {"nodes_falsenodeids": [0, 3]}, "false child of node 1 is leaf 3"),
        (tree_ensemble, {"tree_roots": [2]}, "root is node 2"),
        (tree_ensemble, {"leaf_targetids": [0]}, "leaf_weights has 3 entries, but leaf_targetids has 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_malformed_trees_are_refused(build, attributes, message):
    case = build(SMALL, normal(3, 2), **attributes)
    onnx.save(case.model, "model.onnx")
    refused("compile model.onnx -o model", f'"{case.model.graph.node[0].name}"', message)


def test_a_run_with_too_few_features_fails():
    case = regressor(SMALL, normal(3, 2)).freed()
    compile_case(case)
    case.fed(x0=normal(3, 1)).save()
    refused("run model.json -i inputs.npz -o outputs.npz", "need 2 features, but the input has 1")
