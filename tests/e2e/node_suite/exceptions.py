"""The node tests that do not simply pass. Each is keyed by a regular expression for the whole name.

There is no list of wrong answers: a wrong answer is a bug.
"""

import re

# The reason, and a part of the message that the refusal must give.
REFUSED = {
    r".*(FLOAT8|FLOAT4|INT4|INT2|_e8m0).*|(de)?quantizelinear_(e4m3|e5m2|float4|u?int[24]$).*": (
        "8-bit and 4-bit floats, and integers narrower than a byte",
        "not supported",
    ),
    r"adagrad.*|adam.*|(nesterov_)?momentum.*": ("training", "not supported"),
    r"training_dropout(_default)?(_mask)?": ("training", "for training only"),
    r"image_decoder_.*": ("image decoding", "not supported"),
    r"regex_full_match_.*|strnormalizer_.*|tfidfvectorizer_.*|string_(concat|split).*": (
        "text processing",
        "not supported",
    ),
    r"ai_onnx_ml_(array_feature_extractor|binarizer|tree_ensemble).*": (
        "classical machine learning",
        "not supported",
    ),
    r"not_[234]d": ("opset 1, where the oldest that Ingot reads is 7", "opset 1"),
}

# The inputs that decide a rank or an algorithm, and so must be given with --bind.
NEEDS_BIND = {}

# The expected outputs are the draws of NumPy's generator, so only their types and shapes are compared.
RANDOM = {r"bernoulli.*": "any draw is right"}

# The expected outputs contradict the specification, with the evidence. ONNX Runtime is the judge instead.
DISPUTED = {}


def entry_for(name, table):
    return next((entry for pattern, entry in table.items() if re.fullmatch(pattern, name)), None)
