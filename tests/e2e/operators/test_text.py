"""Operators that read or make strings, and TfIdfVectorizer."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper

from harness import (
    assert_close,
    check,
    check_against,
    check_each,
    compile_case,
    graph,
    integers,
    op,
    reference,
    refused,
    together,
)

TEXTS = np.array([["the cat, the hat", "", "  naïve   日本 🙂 "], ["a,,b,", "Straße ΟΔΟΣ İı", "x"]])
INTEGERS = [np.bool_, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]
FLOATS = [np.float16, np.float32, np.float64]


def cast(x, dtype):
    return op("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def normalizer(x, locale="C.UTF-8", **attributes):
    """ONNX Runtime takes only the locales that are installed."""
    return op("StringNormalizer", x, locale=locale, **attributes)


def tokenizer(x, mark=0, mincharnum=1, **attributes):
    return op(
        "Tokenizer", x, domain="com.microsoft", mark=mark, mincharnum=mincharnum, pad_value="#", **attributes
    )


def vectorizer(x, ngrams, **attributes):
    """`ngrams` are in the order of their lengths."""
    longest = len(ngrams[-1])
    pool = [token for ngram in ngrams for token in ngram]
    defaults = {
        "pool_strings" if isinstance(pool[0], str) else "pool_int64s": pool,
        "ngram_counts": [sum(len(ngram) for ngram in ngrams if len(ngram) <= n) for n in range(longest)],
        "ngram_indexes": range(len(ngrams)),
        "min_gram_length": 1,
        "max_gram_length": longest,
        "max_skip_count": 0,
        "mode": "TF",
    }
    return op("TfIdfVectorizer", x, **defaults | attributes)


def test_numbers_become_strings():
    def extremes(dtype):
        if dtype in FLOATS:
            limits = np.finfo(dtype)
            return [
                0,
                -0.0,
                1 / 3,
                -1e-5,
                1000,
                np.nan,
                np.inf,
                -np.inf,
                limits.min,
                limits.smallest_subnormal,
            ]
        return [0, 1] if dtype is np.bool_ else [0, 65, np.iinfo(dtype).min, np.iinfo(dtype).max]

    cases = [cast(np.array(extremes(dtype), dtype), object) for dtype in INTEGERS + FLOATS]
    check(together(*cases, cast(TEXTS, object)), bind=True, free=True)


def test_strings_become_numbers():
    whole = np.array(
        ["0", "-1", "+7", " 300\n", "100.5", "-2.9", "9223372036854775807", "-9007199254740993.5"]
    )
    real = np.array(["3.14", "-0", "1e-5", "1E8", ".5", "5.", " +2 ", "INF", "+inf", "-Inf", "nAn", "0x1p-2"])
    check(
        together(
            *(cast(whole, dtype) for dtype in INTEGERS),
            *(cast(real, dtype) for dtype in FLOATS),
            cast(np.array(["18446744073709551615"]), np.uint64),
        ),
        tolerance=0,
        bind=True,
    )


def test_an_exponent_counts_in_an_integer():
    """ONNX Runtime stops reading at the "e"."""
    check_against([(cast(np.array(["1e3", "-2.5E1", "1e+08"]), np.int32), np.int32([1000, -25, 10**8]))])


def test_casts_like_strings_and_through_narrow_types():
    text = "spelled = CastLike(x, words)  parsed = CastLike(words, x)"
    for name in ["BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E5M2FNUZ", "INT4", "UINT4"]:
        text += f" {name} = Cast<to = {getattr(TensorProto, name)}>(words)  y{name} = CastLike({name}, words)"
    check(graph(text, x=np.float32([1.5, -2]), words=np.array(["0.3", "-7", "500"])), bind=True)


def test_a_model_with_strings_only_inside():
    text = """
        digits = Cast<to = 8>(x)  twice = StringConcat(digits, digits)  y = Cast<to = 7>(twice)
        small = RegexFullMatch<pattern = "[0-9]">(digits)"""
    check(graph(text, x=np.int64([1, 23, 456])), bind=True, free=True)


def test_concat_broadcasts():
    cases = [op("StringConcat", TEXTS, other) for other in [TEXTS, TEXTS[:, :1], TEXTS[0], np.array("!")]]
    check(together(*cases, op("StringConcat", TEXTS[:0], TEXTS[0])), bind=True, free=True)


def test_new_strings_equal_the_models_and_the_inputs():
    text = """
        joined = StringConcat(a, b)  own = Constant<value_string = "ab">()
        is_own = Equal(joined, own)  is_given = Equal(joined, c)
        id = ai.onnx.ml.CategoryMapper<cats_strings = ["xy", "ab"], cats_int64s = [1, 2]>(joined)"""
    a, b, c = np.array([["a", "x", "p", ""], ["b", "y", "q", "ab"], ["", "xy", "pq", "q"]])
    check(graph(text, a=a, b=b, c=c), bind=True)


def test_split():
    cases = [
        op("StringSplit", TEXTS, outputs=2, **delimiter, **limit)
        for delimiter in [{}, {"delimiter": ","}, {"delimiter": "the "}]
        for limit in [{}, {"maxsplit": 0}, {"maxsplit": 1}]
    ]
    others = [op("StringSplit", x, outputs=2) for x in [np.array("a b"), np.array(["", " "]), TEXTS[:0]]]
    check(together(*cases, *others), bind=True, free=True)


def test_split_takes_any_whitespace():
    """ONNX Runtime takes only spaces."""
    expected = {"y0": np.array([["a", "b", "c"]]), "y1": np.int64([3])}
    check(op("StringSplit", np.array(["\ta\r\nb c\n"]), outputs=2), expected=expected)


def test_normalizer():
    words = np.array(["The", "the", "", "Straße", "ÉTÉ", "été", "ΟΔΟΣ", "ǅİıſ", "a cat", "𐐀𐐨"])
    cases = [
        normalizer(x, case_change_action=action, is_case_sensitive=is_exact, **stop)
        for x, action in [(words, "NONE"), (words[None], "LOWER"), (words, "UPPER")]
        for is_exact, stop in [(0, {}), (0, {"stopwords": ["the", "Été", "a"]}), (1, {"stopwords": ["the"]})]
    ]
    nothing_left = [normalizer(x, stopwords=["the"]) for x in [words[:2], words[None, :2]]]
    check(
        together(*cases, *nothing_left, normalizer(words, "C", case_change_action="UPPER")),
        bind=True,
        free=True,
    )


def test_letters_change_case_as_in_the_c_library():
    """Up to U+2C00, since the two may know different versions of Unicode."""
    letters = np.array(["".join(map(chr, range(first, first + 16))) for first in range(16, 0x2C00, 16)])
    check(together(*(normalizer(letters, case_change_action=action) for action in ["LOWER", "UPPER"])))


def test_a_locale_need_not_be_installed():
    x = np.array(["Iiİı"])  # noqa: RUF001
    check_against(
        [
            (normalizer(x, "tr_TR.UTF-8", case_change_action="LOWER"), ["ıiiı"]),  # noqa: RUF001
            (normalizer(x, "tr_TR.UTF-8", case_change_action="UPPER"), ["IİİI"]),
            (normalizer(x, "de_DE", case_change_action="UPPER"), ["IIİI"]),
            (normalizer(x[:0]), [""]),
        ]
    )


def test_full_match():
    patterns = ["", "x|the", r"(?i)THE.*\bhat", r".*\p{Han}+ .\s", r"[^,]*", r"a|a,,b,"]
    cases = [op("RegexFullMatch", TEXTS, pattern=pattern) for pattern in patterns]
    check(together(*cases, op("RegexFullMatch", TEXTS[:0], pattern="a")), bind=True, free=True)


def test_a_pattern_never_backtracks():
    check(op("RegexFullMatch", np.array(["a" * 100_000, "a" * 100_000 + "b"]), pattern="(a+)+b"))


def test_tokenizer():
    ways = [
        {"tokenexp": r"[a-zA-Z0-9_]+"},
        {"tokenexp": r"t|th|\pL\pL\pL", "mincharnum": 2},
        {"tokenexp": "a*"},
        {"tokenexp": "."},
        {"separators": [""]},
        {"separators": [" ", ",+"]},
        {"separators": [" ", "t"], "mincharnum": 2},
    ]
    cases = [tokenizer(x, mark, **way) for way in ways for x, mark in [(TEXTS, 0), (TEXTS[0], 1)]]
    check(together(*cases, tokenizer(TEXTS, 1, tokenexp="none")), bind=True, free=True)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_vectorizer(mode):
    ngrams = [ngram for n in [1, 2, 4] for ngram in itertools.product([-5, 0, 2**30], repeat=n)][1::2]
    x = np.int64([-5, 0, 2**30, 7])[integers(3, 40, low=0) % 4]
    options = {
        "mode": mode,
        "ngram_indexes": [(7 * i) % (len(ngrams) + 1) for i in range(len(ngrams))],
        "weights": np.linspace(0.1, 3, len(ngrams)).tolist(),
    }
    whole = together(
        vectorizer(x, ngrams, **options),
        vectorizer(x.astype(np.int32), ngrams, max_skip_count=2, **options),
        vectorizer(x[0], ngrams, max_skip_count=100, min_gram_length=2, max_gram_length=3, **options),
        vectorizer(x.astype(str), [tuple(map(str, ngram)) for ngram in ngrams], max_skip_count=1, **options),
        vectorizer(x[:, :0], ngrams, **options),
        vectorizer(x, ngrams, min_gram_length=3, max_gram_length=3, **options),
    )
    check(whole, bind=True, free=True)


def test_a_large_vocabulary_and_a_long_text():
    """Looking through the one for each token of the other would take minutes."""
    ngrams = [(a,) for a in range(0, 3000, 3)] + list(itertools.product(range(0, 1000, 3), range(300)))
    case = vectorizer(np.random.default_rng(0).integers(0, 1000, (2, 500_000)), ngrams, max_skip_count=1)
    assert_close(compile_case(case).run(case.inputs), reference(case), tolerance=0)


def pipeline():
    """What skl2onnx makes of a CountVectorizer."""
    text = """
        lower = StringNormalizer<case_change_action = "LOWER", locale = "C.UTF-8">(x)
        tokens = com.microsoft.Tokenizer<mark = 0, mincharnum = 1, pad_value = "#",
                                         tokenexp = "[a-z]+">(lower)
        flat = Flatten(tokens)
        y = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 0,
                            ngram_counts = [0, 2], ngram_indexes = [2, 0, 1],
                            pool_strings = ["the", "hat", "the", "cat"]>(flat)"""
    return graph(text, x=np.array(["The cat, THE hat", "hat", "?"])).freed()


def test_a_pipeline_on_other_texts():
    check_each(pipeline(), {"x": ["the the cat"]}, {"x": ["", "?"]})


def in_control_flow():
    text = """
        last, counts = Loop(n, "", start) <body = b (int64 i, bool c, u) => (d, next, count) {
            d = Identity(c)  digit = Cast<to = 8>(i)  longer = StringConcat(u, digit)
            is_odd = RegexFullMatch<pattern = "[0-9]*[13579]">(digit)
            next = If(is_odd) <then_branch = t () => (v) { v = StringConcat(longer, space) },
                               else_branch = e () => (w) { w = Identity(longer) }>
            words, count = StringSplit(next) }>"""
    values = {"n": np.int64(12), "start": np.array(["", "a b "]), "space": np.array(" ")}
    body = "01 23 45 67 89 1011 "
    expected = {"last": np.array([body, "a b " + body]), "counts": (np.arange(12) // 2)[:, None] + [1, 3]}
    return graph(text, values), expected


def test_in_control_flow():
    case, expected = in_control_flow()
    check(case, expected=expected, bind=True, free=True)


@pytest.mark.usefixtures("opencl", "hurried_pocl")
def test_on_a_gpu_target():
    for case, expected in [in_control_flow(), (pipeline(), reference(pipeline()))]:
        assert_close(compile_case(case).run(case.inputs), expected)


NOT_UTF8 = np.array([b"fine", b"ab\xed\xa0\x80"])


@pytest.mark.parametrize(
    ("case", "x", "message"),
    [
        *(
            (cast(TEXTS[0], np.float32), ["1", text], f'"{text}" is not a number')
            for text in ["", "1x", "1 2"]
        ),
        (cast(TEXTS[0], np.int32), ["--1"], '"--1" is not a number'),
        (cast(TEXTS[0], np.int64), ["9223372036854775808"], ".* does not fit an integer"),
        (cast(TEXTS[0], np.uint8), ["NaN"], '"NaN" does not fit an integer'),
        (normalizer(TEXTS[0], case_change_action="LOWER"), NOT_UTF8, "string 1 is not UTF-8, at byte 2"),
        (op("RegexFullMatch", TEXTS[0], pattern="a"), NOT_UTF8, "string 1 is not UTF-8"),
        (tokenizer(TEXTS[0], tokenexp="."), NOT_UTF8, "string 1 is not UTF-8"),
        (tokenizer(TEXTS[0], separators=[" "]), NOT_UTF8, "string 1 is not UTF-8"),
    ],
)
def test_bad_text_fails_the_run(case, x, message):
    compile_case(case.freed())
    np.save("x.npy", x)
    refused("run model -i x.npy -o y.npz", f'node "{case.model.graph.node[0].name}": {message}')


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("RegexFullMatch", TEXTS, pattern="a(?=b)"), r'pattern "a\(\?=b\)" is not valid'),
        (tokenizer(TEXTS, separators=[" ", "("]), r'pattern "\(" is not valid: missing \)'),
        (tokenizer(TEXTS), "neither separators nor a tokenexp"),
        (tokenizer(TEXTS, mincharnum=2, tokenexp="."), "each token is a character"),
        (op("StringConcat", TEXTS, integers(3)), "input 1 is int64, but must hold strings"),
        (normalizer(TEXTS), "has 2 rows"),
        (normalizer(TEXTS[0], stopwords=[b"\xff"]), "is not UTF-8"),
        (vectorizer(TEXTS, [(1,)]), "the pool holds integers"),
        (vectorizer(integers(3), [(1,), (1,)]), "columns 0 and 1 are the same"),
        (vectorizer(integers(3), [(1,), (1, 2)], ngram_counts=[0, 4]), "ngram_counts must rise"),
        (vectorizer(integers(3), [(1,), (1, 2)], ngram_counts=[0, 0]), "3 tokens for its 2-grams"),
        (vectorizer(integers(3), [(1,), (2,)], ngram_indexes=[0]), "more n-grams than"),
        (vectorizer(integers(3), [(1,), (2,)], weights=[1.0]), "1 weight, but 2 ngram_indexes"),
    ],
)
def test_refusals(case, message):
    case.save()
    refused("compile model.onnx -o model", f'node "{case.model.graph.node[0].name}"', message)
