"""Linear models, support vector machines and distances."""

import numpy as np
import pytest

from harness import check, check_against, constant, graph, integers, normal, op, refused, together, uniform
from harness.checks import check_with_opencl
from harness.classical import check_any_batch, ml

X = normal(7, 3)
ODD = np.float32([[0, 0, 0], [1, 1, 0], [0, 2, 2], [np.nan, 1, 2], [-1, -2, -3], [0, -1, 0], [0.5, 0, 9]])
IDENTITY = [1.0, 0, 0, 0, 1, 0, 0, 0, 1]


def floats(count):
    return normal(count).tolist()


def linear_classifier(x, labels, scores=None, **attributes):
    count = scores or len(labels)
    kind = "strings" if isinstance(labels[0], str) else "ints"
    given = {"coefficients": floats(3 * count), "intercepts": floats(count), f"classlabels_{kind}": labels}
    return ml("LinearClassifier", x, outputs=2, **given | attributes)


def svm(x, per_class, kernel="RBF", *, probabilities=False, **attributes):
    classes, vectors = len(per_class), sum(per_class)
    pairs = classes * (classes - 1) // 2
    given = {
        "classlabels_strings": [f"class {n}" for n in range(classes)],
        "vectors_per_class": per_class,
        "support_vectors": floats(3 * vectors),
        "coefficients": floats((classes - 1) * vectors),
        "rho": floats(pairs),
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.5, 3.0],
    }
    if probabilities:
        given |= {"prob_a": floats(pairs), "prob_b": floats(pairs)}
    return ml("SVMClassifier", x, outputs=2, **given | attributes)


def linear_svm(coefficients, labels):
    given = {"coefficients": coefficients, "rho": [0.1], "kernel_params": [0.0] * 3}
    return ml("SVMClassifier", X, outputs=2, classlabels_ints=labels, **given)


def svm_regressor(x, kernel, **attributes):
    given = {"support_vectors": floats(15), "coefficients": floats(5), "n_supports": 5, "rho": [0.1]}
    return ml("SVMRegressor", x, kernel_type=kernel, kernel_params=[0.3, 0.5, 2.0], **given | attributes)


def test_linear_models_with_ties_and_nan():
    passing = {"coefficients": IDENTITY, "intercepts": [0.0] * 3}
    check_any_batch(
        *(
            linear_classifier(ODD, [7, -(2**40), 5], post_transform=transform, **passing)
            for transform in ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
        ),
        linear_classifier(uniform(7, 3, low=0.6, high=0.99), [1, 2, 3], post_transform="PROBIT", **passing),
        linear_classifier(X, [1, 2, 3], intercepts=[0.0, np.nan, 0.0]),
        linear_classifier(X.astype(np.float64), ["é", ""]),
        linear_classifier(integers(3, low=0, high=5, dtype=np.int32), list(range(30))),
        *(
            linear_classifier(ODD, ["no", "yes"], 1, intercepts=[0.0], post_transform=transform)
            for transform in ["NONE", "LOGISTIC", "SOFTMAX"]
        ),
        ml("LinearRegressor", X[0], coefficients=floats(3)),
        ml(
            "LinearRegressor",
            X,
            coefficients=floats(6),
            intercepts=floats(2),
            targets=2,
            post_transform="SOFTMAX",
        ),
    )


def test_support_vector_machines():
    check_any_batch(
        svm(ODD, [2, 0, 3, 19], probabilities=True),
        svm(X, [2, 3], "LINEAR", probabilities=True),
        svm(ODD, [2, 1, 3, 4], "POLY"),
        svm(X, [2, 0, 40, *[1] * 16]),
        svm(X[0], [2, 1, 3], "SIGMOID", post_transform="SOFTMAX"),
        svm(integers(7, 3, low=-2, high=2), [2, 3]),
        svm(X, [2, 3], post_transform="LOGISTIC"),
        linear_svm(floats(9), [4, 5, 6]),
        linear_svm(floats(6), [4, 5]),
        linear_svm(uniform(6, low=0, high=1).tolist(), [4, 5]),
        svm_regressor(ODD, "RBF", one_class=1),
        svm_regressor(X, "POLY"),
        svm_regressor(X, "RBF", n_supports=0, coefficients=floats(3)),
    )


def test_labels_of_many_classes_on_a_gpu():
    """The threads that have no row find no best class either."""
    text = "best = ArgMax<axis = 1>(scores)  y = ai.onnx.ml.ArrayFeatureExtractor(labels, best)"
    looked_up = graph(text, scores=normal(3, 30), labels=constant(integers(30)))
    check_with_opencl(together(linear_classifier(X[0], list(range(30))), looked_up))


def test_a_regressor_transforms_even_a_single_score():
    """ONNX Runtime leaves it as it is."""
    x, y = np.float64([[0], [np.log(3)]]), np.float32([[0.5], [0.75]])
    given = {"coefficients": [1.0], "post_transform": "LOGISTIC"}
    check_against([(ml("LinearRegressor", x, **given), y), (ml("SVMRegressor", x, rho=[0.0], **given), y)])


def cdist(a, b, metric):
    return op("CDist", a, b, domain="com.microsoft", metric=metric)


def test_distances():
    doubles = normal(5, 33).astype(np.float64), normal(2, 33).astype(np.float64)
    check(together(cdist(X, constant(normal(37, 3)), "sqeuclidean"), cdist(*doubles, "euclidean")), free=[7])


def test_near_points_that_are_far_from_zero_keep_their_distance():
    points = np.float32([[1e4, 1e4], [1e4 + 3, 1e4 + 4]])
    check_against([(cdist(points, points, "euclidean"), np.float32([[0, 5], [5, 0]]))], tolerance=0)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (linear_classifier(X, [1, 2, 3], intercepts=[0.0] * 2), "intercepts has 2 entries, but must have 3"),
        (linear_classifier(X, [1, 2], coefficients=[0.0] * 7), "7 entries, which do not make 2 rows"),
        (linear_classifier(X[:, :2], [1, 2]), "the input has 2 features, but coefficients is for 3"),
        (linear_classifier(X, [1, 2], classlabels_strings=["a", "b"]), "either classlabels_strings or"),
        (svm(X, [2, 1, 3], rho=[0.0]), "rho has 1 entries, but must have 3"),
        (svm(X, [2, 1], coefficients=[0.0] * 2), "coefficients has 2 entries, but must have 3"),
        (svm(X, [2, 1], prob_a=[0.0]), "prob_a has 1 entries, but prob_b has 0"),
        (svm(X, [2, 1], vectors_per_class=[1, 1, 1]), "2 labels, but vectors_per_class has 3"),
        (svm(X, [2, 1], vectors_per_class=[4, -1]), "vectors_per_class must be from 0"),
        (svm_regressor(X, "RBF", n_supports=4), "support_vectors has 15 entries"),
        (cdist(X, X, "cityblock"), "cityblock"),
    ],
)
def test_a_malformed_node_is_refused(case, message):
    case.save()
    refused("compile model.onnx -o model", f'node "{case.model.graph.node[0].name}"', message)
