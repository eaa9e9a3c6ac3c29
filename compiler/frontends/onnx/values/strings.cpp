#include "compiler/frontends/onnx/values/strings.hpp"

#include <algorithm>
#include <array>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

struct StringUse {
  std::string_view name;
  std::array<size_t, 2> inputs{};  ///< the positions that hold elements rather than indices or sizes
  bool gives_them = true;
};

constexpr auto string_uses = std::to_array<StringUse>({
    {"CenterCropPad"},
    {"Compress"},
    {"Concat"},
    {"DepthToSpace"},
    {"Equal", {0, 1}, false},
    {"Expand"},
    {"Flatten"},
    {"Gather"},
    {"GatherElements"},
    {"GatherND"},
    {"OneHot", {2, 2}},
    {"Pad", {0, 2}},
    {"Reshape"},
    {"ReverseSequence"},
    {"Scatter", {0, 2}},
    {"ScatterElements", {0, 2}},
    {"ScatterND", {0, 2}},
    {"Shape", {}, false},
    {"Size", {}, false},
    {"Slice"},
    {"SpaceToDepth"},
    {"Split"},
    {"Squeeze"},
    {"Tile"},
    {"Transpose"},
    {"Trilu"},
    {"Unsqueeze"},
    {"Where", {1, 2}},
});

}  // namespace

Tensor Strings::numbered(const Tensor& tensor) {
  if (tensor.dtype() != DType::string) return tensor;
  Tensor numbers(DType::int64, tensor.shape());
  std::ranges::transform(tensor.elements<std::string>(), numbers.elements<int64_t>().begin(),
                         [&](const std::string& string) { return table_.add(string); });
  return numbers;
}

Datum Strings::constant(Builder& graph, const Tensor& tensor) {
  return Datum::of(graph.constant(numbered(tensor)), tensor.dtype() == DType::string);
}

Tensor Strings::table() const {
  const auto bytes = std::make_shared<std::vector<std::byte>>(table_.serialize());
  return {DType::uint8, {std::ssize(*bytes)}, {bytes, bytes->data()}};
}

bool gives_strings(const std::string& name, const OnnxNode& node, const Data& inputs) {
  if (std::ranges::none_of(inputs, &Datum::holds_strings)) return false;
  const auto* use = std::ranges::find(string_uses, name, &StringUse::name);
  const bool combines_them = name.starts_with("Scatter") && node.attr("reduction", "none") != "none";
  if (use == string_uses.end() || combines_them) {
    throw Error("it is not supported on strings",
                "Ingot moves, compares and looks up strings; do the rest before the model");
  }
  for (size_t position = 0; position < inputs.size(); ++position) {
    const bool takes_strings = name == "Concat" || std::ranges::count(use->inputs, position) > 0;
    if (node.has_input(position) && inputs[position].holds_strings != takes_strings) {
      refuse("input {} {} hold strings", position, takes_strings ? "must also" : "cannot");
    }
  }
  return use->gives_them;
}

}  // namespace ingot
