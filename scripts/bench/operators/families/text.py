from collections.abc import Iterator
from typing import Any

from onnx import TensorProto

from ..case import Case, ms, op
from ..operands import floats, integers, sentences


def text(n: int) -> Iterator[Case]:
    words, lines = sentences(1000 * n), sentences(100 * n, words=20)
    vocabulary, numbers = [f"Word{i}" for i in range(1500)], list(range(1500))
    yield op("StringConcat", words, words)
    yield op("StringSplit", lines, outputs=2)
    yield op("StringNormalizer", words, case_change_action="LOWER", stopwords=vocabulary[:100], locale="C")
    yield op("RegexFullMatch", words, pattern=r"Word\d*7")
    yield ms("Tokenizer", lines, mark=0, mincharnum=1, pad_value="#", separators=[" "])
    yield ms("Tokenizer", lines, mark=0, mincharnum=1, pad_value="#", tokenexp=r"\w+") @ "a pattern"
    yield op("Equal", words, words) @ "strings"
    yield op("Cast", floats(1000 * n), to=TensorProto.STRING) @ "to strings"
    digits = integers(1000 * n).then(lambda values: values.astype(str).astype(object))
    yield op("Cast", digits, to=TensorProto.FLOAT) @ "from strings"
    grams: dict[str, Any] = {
        "min_gram_length": 1,
        "max_gram_length": 1,
        "max_skip_count": 0,
        "ngram_counts": [0],
        "mode": "TF",
    }
    yield op(
        "TfIdfVectorizer", sentences(20 * n, 50), pool_strings=vocabulary, ngram_indexes=numbers, **grams
    )
    yield (
        op("TfIdfVectorizer", integers(20 * n, 200), pool_int64s=numbers, ngram_indexes=numbers, **grams)
        @ "ids"
    )
    yield op("ai.onnx.ml.CategoryMapper", words, cats_strings=vocabulary, cats_int64s=numbers)
    yield op("ai.onnx.ml.LabelEncoder", words, keys_strings=vocabulary, values_int64s=numbers)
    ids = integers(10000 * n, high=2000)
    yield op("ai.onnx.ml.LabelEncoder", ids, keys_int64s=numbers, values_int64s=numbers[::-1]) @ "integers"
