// The operations that cross lanes, and the integer templates for processors that the tests may not run on.
#include "compiler/ir/expr/expansions.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/support/error.hpp"
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

std::vector<int64_t> integers_of(const Tensor& tensor) {
  std::vector<int64_t> values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) values[i] = tensor.integer_at(i);
  return values;
}

Kernel kernel_storing(std::string_view dtype, int lanes, std::string_view value) {
  return parse_kernels(fmt::format(R"(kernel k {{
    input a: uint8[8]
    input b: int8[8]
    output y: {0}[{1}]
    parallel task in 1 {{
      let u: uint8x8 = a[ramp(0, 1, 8)]
      let s: int8x8 = b[ramp(0, 1, 8)]
      y[ramp(0, 1, {1})] = {2}
    }}
  }})",
                                   dtype, lanes, value))
      .front();
}

/// The same from the operation itself, from its text, and from its expansion.
void check_lanes(DType dtype, std::string_view value, const std::vector<int64_t>& expected) {
  CAPTURE(value);
  Tensor a(DType::uint8, {8});
  Tensor b(DType::int8, {8});
  std::ranges::copy(std::to_array<uint8_t>({255, 255, 255, 255, 1, 2, 3, 4}), a.elements<uint8_t>().begin());
  std::ranges::copy(std::to_array<int8_t>({127, 127, -128, -128, 5, -6, 7, 8}), b.elements<int8_t>().begin());
  const Kernel kernel = kernel_storing(name_of(dtype), static_cast<int>(expected.size()), value);
  Rewriter expand = replacing(Op::dot, expanded_dot);
  for (const Kernel& variant :
       {kernel, parse_kernels(to_text(kernel)).front(), rewritten(kernel, std::ref(expand))}) {
    verify(variant);
    const Tensor y(dtype, {std::ssize(expected)});
    interpret(variant, {a, b, y});
    CHECK(integers_of(y) == expected);
  }
}

TEST_CASE("dot, regroup and pick mean what they say") {
  check_lanes(DType::int32, "dot(u, s, int32(1000))", {490, 1046});
  check_lanes(DType::int32, "dot(u, u, int32(0))", {260100, 30});
  check_lanes(DType::int32, "dot(s, int8(2), int32(0))", {-4, 28});
  check_lanes(DType::int32, "dot(int16(u), int16(s), int32(0))", {64770, -65280, -7, 53});
  check_lanes(DType::int16, "dot(u, s, int16(1))", {-32768, -32767, -6, 54});
  check_lanes(DType::int32, "regroup_int32(u)", {-1, 0x04030201});
  check_lanes(DType::int8, "regroup_int8(float32(-2))", {0, 0, 0, -64});
  check_lanes(DType::int8, "pick(s, int8(u), 15, 0, 5)", {4, 127, -6});
}

TEST_CASE("operands that do not fit dot, regroup or pick are refused") {
  for (const char* value :
       {"dot(u, int16(s), int32(0))", "dot(u, s, splat(int32(0), 4))", "dot(u, s, float32(0))",
        "regroup_int32(a[ramp(0, 1, 6)])", "regroup_int32(u < u)", "pick(u, s, 0, 1)", "pick(u, u, 0, 16)",
        "pick(u, u, 0, task)"}) {
    CAPTURE(value);
    CHECK_THROWS_AS(kernel_storing("int32", 2, value), Error);
  }
}

struct IntegerDraft : Draft {
  Random random{1};
  std::unordered_map<ValueId, Tensor> memory;

  /// Most are small, as trained weights are, and some are extreme.
  Value bytes(DType dtype, const std::vector<int64_t>& shape, bool is_constant) {
    Tensor tensor(dtype, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) {
      const bool is_small = is_constant && random.between(0, 15) > 0;
      tensor.set_integer(
          i, is_small ? random.between(-30, 30) : std::clamp<int64_t>(random.between(-200, 200), -128, 127));
    }
    const Value value = is_constant ? builder.constant(tensor) : input(shape_of(shape), dtype);
    memory[value.id()] = tensor;
    return value;
  }

  [[nodiscard]] Tensor unpacked(const PackedWeights& weights, const Buffer& buffer) const {
    Tensor tensor(buffer.dtype, {*buffer.extent.as_integer()});
    auto end = tensor.bytes().begin();
    weights.write([&](std::span<const std::byte> piece) { end = std::ranges::copy(piece, end).out; });
    return tensor;
  }

  /// The graph's one kernel, interpreted. `keys` gains the names of its packed weights.
  std::vector<int64_t> result(Value product, const Target& target, bool uses_templates, std::string& keys) {
    const Fusion fusion = fuse(graph);
    const Call call = *schedule(graph, fusion, fusion.groups.back(), target, {false, uses_templates, true});
    verify(call.kernel);
    const Tensor sums = memory[product.id()] = Tensor(DType::int32, *static_sizes(product.shape()));
    std::vector<Tensor> arguments;
    for (const Buffer& buffer : call.kernel.buffers) {
      if (!buffer.is_argument()) continue;
      const Argument& argument = call.arguments[arguments.size()];
      const auto* weights = std::get_if<PackedWeights>(&argument);
      if (weights != nullptr) keys += weights->key;
      arguments.push_back(weights != nullptr ? unpacked(*weights, buffer)
                                             : memory.at(std::get<ValueId>(argument)));
    }
    Rewriter on_three_threads = replacing(Op::size, [](Expr) { return Expr(3); });  // the only free size
    interpret(rewritten(call.kernel, std::ref(on_three_threads)), arguments);
    return integers_of(sums);
  }

  /// Gives the names of the packed weights that the templates took.
  std::string check_templates(Value product) {
    output(product);
    const std::vector<Target> targets{
        {.arch = "x86_64", .features = {"ssse3", "avx2", "avxvnni"}, .lanes = 8},
        {.arch = "x86_64", .features = {"ssse3", "avx2", "avx512bw"}, .lanes = 16, .registers = 32},
        {.arch = "x86_64",
         .features = {"ssse3", "avx2", "avx512bw", "avx512vnni"},
         .lanes = 16,
         .registers = 32},
        {.arch = "x86_64",
         .features = {"ssse3", "avx512bw"},
         .lanes = 16,
         .registers = 32,
         .strip_columns = 16},
        {.arch = "aarch64", .features = {"dotprod"}, .registers = 32}};
    std::string keys;
    const std::vector<int64_t> expected = result(product, {.lanes = 64}, false, keys);
    for (const Target& target : targets) {
      CAPTURE(target.features.back());
      CHECK(result(product, target, true, keys) == expected);
    }
    return keys;
  }
};

TEST_CASE("matrix products of any signs are exact in the schedules for VNNI, AVX-512 and NEON") {
  for (const DType left : {DType::uint8, DType::int8}) {
    for (const DType right : {DType::uint8, DType::int8}) {
      for (const bool is_constant : {true, false}) {
        IntegerDraft draft;
        const Value a = draft.bytes(left, {9, 13}, false);
        draft.check_templates(integer_matmul(a, draft.bytes(right, {13, 35}, is_constant)));
      }
    }
  }
}

TEST_CASE_FIXTURE(IntegerDraft, "what is trimmed off the weights for AVX-512 is added back") {
  const Value a = bytes(DType::int8, {59, 131}, false);
  CHECK(check_templates(integer_matmul(a, bytes(DType::int8, {131, 63}, true))).find("excess") !=
        std::string::npos);
}

TEST_CASE_FIXTURE(IntegerDraft, "a convolution pads with its third input in each of those schedules") {
  const Value x = bytes(DType::uint8, {1, 33, 8, 8}, false);
  const Value filters = bytes(DType::int8, {32, 33, 3, 3}, true);
  const WindowAxis axis{3, 1, 1, 1, 8};
  check_templates(integer_conv(x, filters, {axis, axis}, 1, bytes(DType::uint8, {}, false)));
}

}  // namespace
}  // namespace ingot
