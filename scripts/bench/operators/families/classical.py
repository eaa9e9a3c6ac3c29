from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from onnx import numpy_helper

from ..case import Case, ms, op
from ..operands import constant, floats, given, integers, sentences

FEATURES, VECTORS, CLASSES = 32, 400, 4


def ml(name: str, *operands: object, **options: Any) -> Case:
    return op(f"ai.onnx.ml.{name}", *operands, **options)


def parameters(count: int) -> list[float]:
    return [float(value) for value in np.random.default_rng(count).standard_normal(count)]


def preprocessing(n: int) -> Iterator[Case]:
    table, row = floats(1000 * n, FEATURES), parameters(FEATURES)
    yield ml("Scaler", table, offset=row, scale=row)
    yield ml("Imputer", table, imputed_value_floats=row, replaced_value_float=np.nan)
    yield ml("Binarizer", table)
    yield ml("Normalizer", table, norm="L2")
    yield ml("ArrayFeatureExtractor", table, list(range(0, FEATURES, 3)))
    yield ml("FeatureVectorizer", table, table, inputdimensions=[FEATURES] * 2)
    yield ml("OneHotEncoder", integers(1000 * n, 1, high=40), cats_int64s=range(32))
    yield ml("OneHotEncoder", sentences(1000 * n), cats_strings=[f"Word{i}" for i in range(32)]) @ "strings"
    yield ms("MurmurHash3", integers(10000 * n, dtype=np.int32))
    yield ms("MurmurHash3", sentences(1000 * n)) @ "strings"


def classical_models(n: int) -> Iterator[Case]:
    table, few = floats(1000 * n, FEATURES), floats(100 * n, FEATURES)
    labels: dict[str, Any] = {"classlabels_ints": range(CLASSES), "outputs": 2}
    linear = {"coefficients": parameters(CLASSES * FEATURES), "intercepts": parameters(CLASSES)}
    yield ml("LinearRegressor", table, targets=CLASSES, **linear)
    yield ml("LinearClassifier", table, post_transform="SOFTMAX", **labels, **linear)

    kernel = {
        "kernel_type": "RBF",
        "kernel_params": [1 / FEATURES, 0.0, 0.0],
        "support_vectors": parameters(VECTORS * FEATURES),
    }
    yield ml("SVMRegressor", few, n_supports=VECTORS, coefficients=parameters(VECTORS), rho=[0.5], **kernel)
    pairs = parameters(CLASSES * (CLASSES - 1) // 2)
    machine = kernel | labels | {"rho": pairs, "coefficients": parameters((CLASSES - 1) * VECTORS)}
    machine["vectors_per_class"] = [VECTORS // CLASSES] * CLASSES
    yield ml("SVMClassifier", few, **machine)
    yield ml("SVMClassifier", few, prob_a=pairs, prob_b=pairs, **machine) @ "probabilities"
    yield ms("CDist", few, constant(floats(VECTORS, FEATURES)), metric="euclidean")


def trees(n: int) -> Iterator[Case]:
    """Complete trees, in which node i has the children 2 i + 1 and 2 i + 2."""
    count, branches = 40, 31
    table = floats(1000 * n, FEATURES)
    tree, node = np.divmod(np.arange(count * (2 * branches + 1)), 2 * branches + 1)
    is_leaf, features = node >= branches, np.random.default_rng(0).integers(FEATURES, size=node.size)
    splits, weights = (np.array(parameters(size), np.float32) for size in (node.size, is_leaf.sum()))
    targets = tree[is_leaf] % CLASSES

    def older(name: str, prefix: str, **attributes: Any) -> Case:
        lists = {
            "nodes_treeids": tree,
            "nodes_nodeids": node,
            "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
            "nodes_featureids": features,
            "nodes_values": splits,
            "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
            "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
            f"{prefix}_treeids": tree[is_leaf],
            f"{prefix}_nodeids": node[is_leaf],
            f"{prefix}_ids": targets,
            f"{prefix}_weights": weights,
        }
        return ml(name, table, **{key: values.tolist() for key, values in lists.items()}, **attributes)

    yield older("TreeEnsembleRegressor", "target", n_targets=CLASSES)
    yield older("TreeEnsembleClassifier", "class", classlabels_int64s=range(CLASSES), outputs=2)

    positions = np.where(is_leaf, is_leaf.cumsum(), (~is_leaf).cumsum()) - 1
    newer: dict[str, Any] = {
        "tree_roots": positions[node == 0].tolist(),
        "nodes_modes": numpy_helper.from_array(np.zeros(count * branches, np.uint8)),
        "nodes_featureids": features[~is_leaf].tolist(),
        "nodes_splits": numpy_helper.from_array(splits[~is_leaf]),
        "leaf_targetids": targets.tolist(),
        "leaf_weights": numpy_helper.from_array(weights),
    }
    for side, step in [("true", 1), ("false", 2)]:
        children = np.flatnonzero(~is_leaf) + node[~is_leaf] + step
        newer[f"nodes_{side}nodeids"] = positions[children].tolist()
        newer[f"nodes_{side}leafs"] = is_leaf[children].astype(int).tolist()
    yield replace(ml("TreeEnsemble", table, n_targets=CLASSES, **newer), ml_opset=5)


def maps(n: int) -> Iterator[Case]:
    numbered = dict(enumerate(parameters(100 * n)))
    named = {f"Word{key}": value for key, value in numbered.items()}
    yield ml("DictVectorizer", given(named), string_vocabulary=list(named))
    yield ml("CastMap", given(numbered), map_form="SPARSE", max_map=len(numbered))
    zipped = ml("ZipMap", floats(100 * n, CLASSES), classlabels_int64s=range(CLASSES))
    yield replace(zipped, is_comparable=False)  # the peer gives dicts
