#include "compiler/ops/quantized/quantized.hpp"
#include "compiler/ir/expr/rewrite.hpp"

#include "compiler/fusion/fusion.hpp"
#include "compiler/support/text.hpp"
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

struct QuantizedDraft : Draft {
  Value number(Expr value, DType dtype = DType::float32) { return scalar(builder, dtype, value); }
  Value real(Value codes, double scale = 0.3, int zero = 0) {
    return dequantize(codes, number(scale), number(zero, codes.dtype()));
  }
  Value codes(Value x, double scale = 0.3, int zero = 0) {
    return quantize(x, number(scale), number(zero, DType::uint8));
  }
  Value bytes(const Shape& shape) { return input(shape, DType::uint8); }
  Value matrix(const std::vector<int64_t>& shape) { return real(cast(DType::int8, weights(shape))); }

  void optimize() {
    for (const auto pass : {remove_dead_nodes, use_integers, fold_scales, fold_constants}) after(pass);
  }

  /// The types that each kernel stores.
  std::string stored() {
    const Fusion fusion = fuse(graph);
    return join(fusion.groups, " | ", [&](const Group& group) {
      std::vector<std::string_view> types;
      for (const Member& member : group.stages[0].members) {
        if (fusion.is_stored[member.node->output()])
          types.push_back(name_of(member.node->definition.dtype()));
      }
      return join(types, " ");
    });
  }

  bool computes(Op op) {
    return std::ranges::any_of(graph.nodes, [&](const Node& node) { return node.definition->contains(op); });
  }
};

TEST_CASE_FIXTURE(QuantizedDraft, "only bytes pass between quantized layers, and nothing is divided") {
  const Value x = real(codes(matmul(real(bytes({n, 8})), matrix({8, 8})) + weights({8})));
  const Value y = real(codes(matmul(x, matrix({8, 8})), 0.7, 128), 0.7, 128);
  output(codes(x + y, 0.9));
  optimize();
  CHECK(stored() == "uint8 | uint8");
  CHECK_FALSE(computes(Op::div));
}

TEST_CASE_FIXTURE(QuantizedDraft, "a Relu stays only if saturation does not do its work") {
  const Value y = max(matmul(real(bytes({n, 8})), matrix({8, 8})), 0);
  int zero = 0;
  SUBCASE("at the lowest code") { zero = 0; }
  SUBCASE("above it") { zero = 1; }
  output(codes(y, 0.3, zero));
  optimize();
  bool rectifies = false;  // the saturation is a maximum too, but of integers
  for (const Node& node : graph.nodes) {
    for_each(Op::max, node.definition,
             [&](Expr larger) { rectifies = rectifies || is_float(larger.dtype()); });
  }
  CHECK(rectifies == (zero != 0));
}

TEST_CASE_FIXTURE(QuantizedDraft, "integers that are only moved or picked never become floats") {
  const Value moved = swap_axes(real(bytes({n, 8})), 0, 1);
  output(codes(reduce(Op::max, moved, {0})));
  output(codes(concat({moved, real(bytes({3, n}))}, 0)));
  optimize();
  CHECK_FALSE(computes(Op::cast));
}

TEST_CASE_FIXTURE(QuantizedDraft, "a sum of any length could overflow, and stays in floats") {
  output(matmul(real(bytes({2, n})), real(bytes({n, 2}))));
  optimize();
  CHECK(graph.nodes.back().is<primitive::MatMul>());
  CHECK(graph.nodes.back().definition.dtype() == DType::float32);
}

TEST_CASE_FIXTURE(QuantizedDraft, "dynamic quantization finds the range of each row in one pass") {
  const Value x = input({n, 64});
  SUBCASE("of its own") {
    output(quantize_dynamically(x).codes.integers);
    CHECK(stored().starts_with("float32 float32 |"));
  }
  SUBCASE("of the norm before it") {
    output(quantize_dynamically(softmax(x, {1})).codes.integers);
    CHECK(stored().starts_with("float32 float32 float32 |"));
  }
}

}  // namespace
}  // namespace ingot
