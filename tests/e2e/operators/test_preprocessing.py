"""The operators that prepare features for classical models."""

import numpy as np
import pytest

from harness import check, check_against, compile_case, graph, integers, normal, op, refused, together
from harness.classical import check_any_batch, ml

NAN, INF = np.nan, np.inf
ODD = np.float32(
    [[-1, -2, -4], [0, 0, 0], [NAN, 1, 2], [1, NAN, -0.0], [-3, 0, -1], [INF, 1, 0], [0.5, -2, 7]]
)
WHOLE = integers(7, 3, low=-2, high=4)
WORDS = np.array([["b"], [""], ["new"], ["é"], ["a"], ["b"], ["B"]])
TYPES = [ODD, ODD.astype(np.float64), WHOLE, WHOLE.astype(np.int32)]


def test_arithmetic_on_all_types():
    per_feature = {"offset": [1.0, -2.0, 0.5], "scale": [2.0, 0.0, -3.0]}
    check_any_batch(
        *(ml("Scaler", x, **per_feature) for x in [*TYPES, ODD[0]]),
        ml("Scaler", normal(7, 2, 4), offset=[1.0], scale=[2.0]),
        ml("Scaler", np.float64([1e8 + 1]), offset=[1e8], scale=[1.0]),
        *(ml("Normalizer", x, norm=norm) for norm in ["MAX", "L1", "L2"] for x in [ODD, WHOLE, ODD[0]]),
        ml("Imputer", ODD, imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=NAN),
        ml("Imputer", ODD, imputed_value_floats=[7.0]),
        ml("Imputer", WHOLE, imputed_value_int64s=[7, 8, 2**62], replaced_value_int64=-1),
        ml("Binarizer", ODD[[0, 1, 4, 5, 6, 6, 6]], threshold=0.5),
        ml("FeatureVectorizer", ODD, ODD, normal(7, 2, 2), inputdimensions=[2, 5, 4]),
        ml("FeatureVectorizer", WHOLE[0], WHOLE[:1], inputdimensions=[3, 3]),
    )


def test_categories_and_columns():
    reals = np.float32([1.7, -0.5, NAN, INF, -1, 1e30, 2])
    check_any_batch(
        ml("OneHotEncoder", WORDS, cats_strings=["a", "b", "", "é"]),
        *(ml("OneHotEncoder", x, cats_int64s=[2, 1, 1, -1, 0]) for x in [WHOLE, reals, np.int64(1)]),
        ml("OneHotEncoder", WHOLE, cats_int64s=[*range(-2, 4), 2**40], zeros=0),
        *(ml("ArrayFeatureExtractor", ODD, indices) for indices in [[2, 0, 2], [1, 2], 1, np.int64([2, 1])]),
        ml("ArrayFeatureExtractor", WORDS[:4, 0], np.int64([[0, 3], [3, 1]])),
        ml("ArrayFeatureExtractor", normal(7, 2, 3), [[2], [0]]),
    )


def test_hashes():
    words = np.array(["", "a", "é!", "four", "seven..", "naïve 日本 🙂"])
    cases = [op("MurmurHash3", x, domain="com.microsoft") for x in [words, *TYPES]]
    signed = [op("MurmurHash3", x, domain="com.microsoft", seed=-5, positive=0) for x in [words, WHOLE]]
    check(together(*cases, *signed), bind=True)


def test_where_the_specification_goes_beyond_onnx_runtime():
    doubles, ints = np.float64([[NAN, 0.1, 3]]), np.int32([[-1, 0, 1]])
    cube = np.ones((1, 3, 2), np.float32)
    check_against(
        [
            (ml("Binarizer", doubles, threshold=0.1), np.float64([[0, 0, 1]])),
            (ml("Binarizer", ints, threshold=-0.5), np.int32([[0, 1, 1]])),
            (ml("Imputer", doubles, imputed_value_floats=[2.0], replaced_value_float=NAN), [[2, 0.1, 3]]),
            (ml("Imputer", ints, imputed_value_int64s=[5], replaced_value_int64=2**32), ints),
            (
                ml("Imputer", cube, imputed_value_floats=[2.0, 3.0], replaced_value_float=1.0),
                cube + np.float32([1, 2]),
            ),
            (ml("Scaler", ints, scale=[2.0]), np.float32([[-2, 0, 2]])),
            (ml("OneHotEncoder", ints[0], cats_int64s=[1]), np.float32([[0], [0], [1]])),
        ]
    )


def test_preprocessing_is_one_kernel():
    text = """
        a = ai.onnx.ml.Imputer<imputed_value_floats = [1.0, 2.0, 3.0]>(x)
        b = ai.onnx.ml.Scaler<offset = [1.0, 2.0, 3.0], scale = [3.0, 2.0, 1.0]>(a)
        c = ai.onnx.ml.Normalizer<norm = "L2">(b)
        y = ai.onnx.ml.Binarizer(c)"""
    assert len(check(graph(text, x=ODD[[0, 1, 4, 6]])).usual_steps()) == 1


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (ml("Scaler", ODD, offset=[1.0, 2.0], scale=[1.0]), "2 offsets, but 1 scale"),
        (ml("Scaler", ODD, offset=[1.0, 2.0], scale=[1.0, 2.0]), "2 offsets, but the input has 3 features"),
        (ml("Imputer", ODD, imputed_value_floats=[1.0, 2.0]), "2 imputed values, but the input has 3"),
        (ml("Imputer", ODD, imputed_value_int64s=[1]), "float32, but the imputed values are integers"),
        (ml("Normalizer", normal(2, 2, 2)), "rank 1 or 2"),
        (ml("OneHotEncoder", WORDS, cats_int64s=[1]), "categories are integers, but the input has string"),
        (ml("OneHotEncoder", WORDS), "either cats_strings or cats_int64s"),
        (ml("ArrayFeatureExtractor", ODD, [0, 3]), "index 3 is out of range for 3 features"),
        (ml("ArrayFeatureExtractor", ODD, [-1]), "index -1 is out of range"),
        (ml("FeatureVectorizer", ODD, ODD, inputdimensions=[3]), "2 inputs, but 1 inputdimensions"),
    ],
)
def test_a_malformed_node_is_refused(case, message):
    case.save()
    refused("compile model.onnx -o model", f'node "{case.model.graph.node[0].name}"', message)


def test_bad_data_fails_the_run():
    case = together(
        ml("OneHotEncoder", np.array(["a"]), cats_strings=["a"], zeros=0),
        ml("ArrayFeatureExtractor", ODD, np.int64([0])),
    )
    compile_case(case)
    for feed, message in [
        ({"0.OneHotEncoder.x0": ["b"]}, "a category is unknown"),
        ({"1.ArrayFeatureExtractor.x1": [-1]}, "an index is out of range"),
        ({"1.ArrayFeatureExtractor.x1": [3]}, "an index is out of range"),
    ]:
        case.fed(**feed).save()
        refused("run model -i inputs.npz", message)
