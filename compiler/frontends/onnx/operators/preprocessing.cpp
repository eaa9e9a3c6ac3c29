// The operators that prepare features for classical models.
#include "compiler/ops/ml/preprocessing.hpp"

#include <vector>

#include "compiler/frontends/onnx/operators/classical.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/strings.hpp"

namespace ingot {
namespace {

Value scaler(OnnxNode& node) {
  const Floats offsets = node.attr("offset", Floats());
  const Floats scales = node.attr("scale", Floats());
  if (offsets.empty() && scales.empty()) refuse("it has neither offset nor scale");
  if (!offsets.empty() && !scales.empty() && offsets.size() != scales.size()) {
    refuse("it has {}, but {}", counted(offsets.size(), "offset"), counted(scales.size(), "scale"));
  }
  return scaled_features(node.input(0), constant_vector(node, offsets.empty() ? Floats{0} : offsets),
                         constant_vector(node, scales.empty() ? Floats{1} : scales));
}

Value imputer(OnnxNode& node) {
  const Value x = node.input(0);
  const Floats reals = node.attr("imputed_value_floats", Floats());
  const Ints wholes = node.attr("imputed_value_int64s", Ints());
  const float missing_real = node.attr("replaced_value_float", 0.0F);
  const int64_t missing_whole = node.attr("replaced_value_int64", 0);
  if (reals.empty() == wholes.empty())
    refuse("it must have either imputed_value_floats or imputed_value_int64s");
  if (is_float(x.dtype()) == reals.empty()) {
    refuse("the input is {}, but the imputed values are {}", name_of(x.dtype()),
           reals.empty() ? "integers" : "floats");
  }
  if (wholes.empty()) return imputed(x, cast(x.dtype(), missing_real), constant_vector(node, reals));
  return imputed(x, Expr(DType::int64, {missing_whole}),
                 node.graph().constant(vector_of(DType::int64, wholes)));
}

Value binarizer(OnnxNode& node) { return binarized(node.input(0), node.attr("threshold", 0.0F)); }

Value normalizer(OnnxNode& node) {
  const Value x = node.input(0);
  return reshape(normalized_rows(as_rows(x), choice_attr<RowNorm>(node, "norm", {"MAX", "L1", "L2"})),
                 x.shape());
}

Data one_hot_encoder(GeneralNode& node) {
  const Datum x = node.tensor_datum(0);
  const Tensor categories =
      keys_like(node, x.coding, strings_or_integers(node, "cats_strings", "cats_int64s"), "categories");
  return {
      Datum::of(one_hot_categories(x.tensor(), categories.elements<int64_t>(), node.attr("zeros", 1) != 0))};
}

Data murmur_hash(GeneralNode& node) {
  const Datum x = node.tensor_datum(0);
  const auto seed = static_cast<uint32_t>(node.attr("seed", 0));
  const Value hashes = x.holds_strings() ? hash_strings(x.tensor(), seed) : hash_numbers(x.numbers(), seed);
  return {Datum::of(cast(node.flag("positive", true) ? DType::uint32 : DType::int32, hashes))};
}

Data array_feature_extractor(GeneralNode& node) {
  const Datum x = node.tensor_datum(0);
  const Value indices = flattened(integers(node.tensor_datum(1).numbers(), "the indices"));
  const Value rows = x.tensor().rank() == 1 ? as_rows(x.tensor()) : x.tensor();
  return {Datum::of(selected_features(rows, indices), x.coding)};
}

Value feature_vectorizer(OnnxNode& node) {
  Values parts = node.inputs();
  const auto widths = node.attr<Ints>("inputdimensions");
  if (widths.size() != parts.size()) {
    refuse("it has {}, but {} inputdimensions", counted(parts.size(), "input"), widths.size());
  }
  for (size_t position = 0; Value & part : parts) {
    const int64_t width = widths[position++];
    if (width < 0 || width > INT32_MAX)
      refuse("inputdimensions must be from 0 to {}, not {}", INT32_MAX, width);
    if (part.rank() > 2) part = reshape(part, {part.dim(0), element_count(part_of(part.shape(), 1))});
    part = with_width(cast(DType::float32, as_rows(part)), width);
  }
  return concat(parts, 1);
}

constexpr auto operators = std::to_array<Operator>({
    {"ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor},
    {"ai.onnx.ml.Binarizer", binarizer},
    {"ai.onnx.ml.FeatureVectorizer", feature_vectorizer},
    {"ai.onnx.ml.Imputer", imputer},
    {"ai.onnx.ml.Normalizer", normalizer},
    {"ai.onnx.ml.OneHotEncoder", one_hot_encoder},
    {"ai.onnx.ml.Scaler", scaler},
    {"com.microsoft.MurmurHash3", murmur_hash},
});

}  // namespace

OperatorFamily preprocessing_operators() { return {"Preprocessing", operators}; }

}  // namespace ingot
