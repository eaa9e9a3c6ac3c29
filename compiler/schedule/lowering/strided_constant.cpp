#include "compiler/schedule/lowering/strided_constant.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/ops/quantized/narrow_floats.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// `access` reads `source` at the axis counters of `shape`.
std::optional<StridedConstant> view_of(const Tensor& source, const Access& access, const Shape& shape) {
  const auto sizes = static_sizes(shape);
  if (!sizes) return std::nullopt;
  StridedConstant view{access.value, source, 0, *sizes};
  Expr offset = flatten(access.indices, shape_of(source.shape()));
  for (const Expr counter : axis_counters(shape)) {
    const auto affine = counter == 0 ? Affine{offset, 0} : affine_in(offset, counter);
    if (!affine || !affine->stride.as_integer()) return std::nullopt;
    view.strides.push_back(*affine->stride.as_integer());
    offset = affine->base;
  }
  if (!offset.as_integer()) return std::nullopt;
  view.start = *offset.as_integer();
  return view;
}

}  // namespace

Access behind_widening(const Lowering& lowering, Access access) {
  access = lowering.behind_views(std::move(access));
  if (lowering.fusion.is_stored[access.value]) return access;
  const Node& producer = *lowering.fusion.producers[access.value];
  return is_widening(lowering.graph, producer) ? lowering.behind_views({producer.inputs[0], access.indices})
                                               : access;
}

std::vector<int64_t> StridedConstant::offsets(size_t begin, size_t end) const {
  std::vector<int64_t> result{0};
  for (size_t axis = begin; axis < end; ++axis) {
    std::vector<int64_t> finer;
    for (const int64_t offset : result) {
      for (int64_t i = 0; i < sizes[axis]; ++i) finer.push_back(offset + i * strides[axis]);
    }
    result = std::move(finer);
  }
  return result;
}

bool StridedConstant::is_finite() const {
  return std::ranges::all_of(tensor.elements<float>(), [](float element) { return std::isfinite(element); });
}

std::string StridedConstant::key() const {
  return fmt::format("%{} from {} {} by {}", value, start, list_text(sizes), list_text(strides));
}

std::optional<StridedConstant> as_strided_constant(const Lowering& lowering, const Shape& shape,
                                                   const std::function<Access(const Exprs&)>& element) {
  const Access access = lowering.behind_views(element(axis_counters(shape)));
  const std::optional<Tensor>& source = lowering.graph[access.value].constant;
  return source ? view_of(*source, access, shape) : std::nullopt;
}

std::optional<StridedConstant> as_real_constant(const Lowering& lowering, ValueId value) {
  const Graph& graph = lowering.graph;
  const Shape& shape = graph.shape(value);
  const Access access = behind_widening(lowering, {value, axis_counters(shape)});
  std::optional<Tensor> source = graph[access.value].constant;
  if (const Node* node = lowering.fusion.producers[access.value];
      node != nullptr && node->is<primitive::QuantizedMatrix>())
    source = evaluate(graph, *node)->front();
  return source ? view_of(rounded_to(DType::float32, *source), access, shape) : std::nullopt;
}

}  // namespace ingot
