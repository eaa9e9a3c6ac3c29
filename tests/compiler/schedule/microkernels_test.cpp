// Every row of the table of micro-kernels, under the product driver. The loop IR is interpreted, so this
// needs none of their processors.
#include <array>

#include "compiler/codegen/machine.hpp"
#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/schedule/cpu/matmul/integer/cost_model.hpp"
#include "compiler/schedule/cpu/matmul/product.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

constexpr Tile tile{3, 2, 4};
constexpr int64_t rows = 7;  // in tiles of two heights
constexpr int64_t panels = 2;
constexpr int64_t width = 8;
constexpr int64_t columns = panels * width;

enum class Way : uint8_t { to_place, through_memory, in_registers };

/// Whole numbers of at most `most`, so that sums of floats are exact too.
Tensor random_tensor(DType dtype, int64_t size, int64_t most, Random& random) {
  const int64_t high = std::min<int64_t>(most, dtype == DType::int8 ? INT8_MAX : most);
  const int64_t low = is_unsigned(dtype) ? 0 : -high;
  Tensor tensor(dtype, {size});
  for (int64_t i = 0; i < size; ++i)
    tensor.set_real(i, static_cast<double>(std::clamp(random.between(low - 8, high + 8), low, high)));
  return tensor;
}

std::vector<double> reals_of(const Tensor& tensor) {
  std::vector<double> reals(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) reals[i] = tensor.real_at(i);
  return reals;
}

/// What the driver makes of `initial`, which is [rows][columns], and the terms that `terms` gives for
/// `inputs`.
std::vector<double> driven(std::vector<Tensor> inputs, const Tensor& initial, Way way,
                           const std::function<decltype(Product::terms)(Code&, std::vector<Buffer>)>& terms) {
  Code code;
  inputs.push_back(initial);
  std::vector<Buffer> buffers;
  buffers.reserve(inputs.size());
  for (const Tensor& input : inputs)
    buffers.push_back(code.buffer("x", input.dtype(), input.size(), Scope::input));
  const Buffer y = code.buffer("y", initial.dtype(), initial.size(), Scope::output);
  const auto at = [](Expr row, Expr panel, Expr column) { return row * columns + panel * width + column; };

  Product product{tile, {rows, rows}, panels, way == Way::to_place, terms(code, buffers)};
  product.initial = [&](Expr row, Expr panel, Expr vector) { return buffers.back()[at(row, panel, vector)]; };
  const Finish finish = [&](Expr row, Expr panel, const auto& sum) {
    for_each_column(code, tile, panel, columns,
                    [&](Expr column) { code.store(y[at(row, panel, column)], sum(column)); });
  };
  product.result = Epilogue{finish, way == Way::in_registers};
  if (way == Way::to_place)
    product.result = RowPlace([&](Expr row, Expr panel) { return y[at(row, panel, 0)]; });
  emit_product(code, {}, product);

  const Kernel kernel = code.finish("product");
  verify(kernel);
  inputs.emplace_back(initial.dtype(), initial.shape());
  REQUIRE(interpret(kernel, inputs));
  return reals_of(inputs.back());
}

void check_product(const MicroKernel& kernel, DType right_type, int64_t steps, Way way) {
  CAPTURE(steps);
  CAPTURE(way);
  Random random(steps);
  const int64_t depth = steps * kernel.depth();
  const int64_t most = is_float(kernel.sums) ? 15 : 255;
  const Tensor left = random_tensor(kernel.partner_of(right_type), rows * depth, most, random);
  // Four products share an int16 there.
  const Tensor right = random_tensor(right_type, depth * columns, kernel.saturates ? 32 : most, random);
  const Tensor initial = random_tensor(kernel.sums, rows * columns, 1000, random);

  // The right operand is [panel][word][column][factor].
  const int64_t per_word = kernel.factors_per_word();
  std::vector<double> expected = reals_of(initial);
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t column = i % columns;
    for (int64_t k = 0; k < depth; ++k) {
      const int64_t word = (column / width * depth + k) / per_word * width + column % width;
      expected[i] += left.real_at(i / columns * depth + k) * right.real_at(word * per_word + k % per_word);
    }
  }
  const auto factors = [&](Code&, const std::vector<Buffer>& x) {
    const auto element = [a = x[0], depth](Expr row, Expr, const Exprs& k) { return a[row * depth + k[0]]; };
    return Factors{&kernel, element, {x[1], {steps}}};
  };
  CHECK(driven({left, right}, initial, way, factors) == expected);
}

void check_kernel(const MicroKernel& kernel) {
  CAPTURE(std::string(kernel.name));
  check_product(kernel, kernel.factors, 1, Way::in_registers);
  check_product(kernel, kernel.factors, 11, Way::to_place);
  check_product(kernel, kernel.factors, 1030, Way::through_memory);  // floats take that in blocks
  if (kernel.factors == DType::int8) check_product(kernel, DType::uint8, 11, Way::in_registers);
}

TEST_CASE("every micro-kernel adds the plain sums to the initial ones") {
  for (const MicroKernel& kernel : micro_kernels()) check_kernel(kernel);
}

TEST_CASE("each block of a depth adds to the initial sums") {
  Random random(1);
  const Tensor initial = random_tensor(DType::float32, rows * columns, 1000, random);
  const auto blocks = [](Code& code, const std::vector<Buffer>&) {
    return DepthBlocks{3, [&code](Expr block, const Exprs& some_rows, Expr, const Totals& totals) {
                         for (size_t i = 0; i < some_rows.size() * tile.vectors; ++i) {
                           const Expr total = totals(i / tile.vectors, i % tile.vectors);
                           code.store(total,
                                      total + cast(DType::float32, block * some_rows[i / tile.vectors]));
                         }
                       }};
  };
  std::vector<double> expected = reals_of(initial);
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t row = i / columns;
    expected[i] += static_cast<double>((0 + 1 + 2) * row);
  }
  for (const Way way : {Way::to_place, Way::through_memory, Way::in_registers})
    CHECK(driven({}, initial, way, blocks) == expected);
}

TEST_CASE("each processor gets its own micro-kernels, and none that it has is faster") {
  struct Case {
    std::string target;
    std::string names;
  };
  const std::string arm = "-mtriple=aarch64-linux-gnu ";
  // The fastest for bytes, and then the exact ones for uint8 x int8, int8 x int8, and int8 x constant int8.
  for (const auto& [text, names] : std::to_array<Case>({
           {"-mcpu=x86-64", "none pmaddwd pmaddwd pmaddwd"},
           {"-mcpu=haswell", "pmaddubsw pmaddwd pmaddwd pmaddwd"},
           {"-mcpu=skylake-avx512", "pmaddubsw pmaddwd pmaddwd pmaddwd"},
           {"-mcpu=alderlake", "vpdpbusd vpdpbusd vpdpwssd vpdpbusd"},
           {"-mcpu=cascadelake", "vpdpbusd vpdpbusd vpdpwssd vpdpbusd"},
           {arm + "-mcpu=cortex-a53", "smull smull smull smull"},
           {arm + "-mcpu=cortex-a76", "sdot sdot sdot sdot"},
           {arm + "-mattr=+dotprod,+i8mm", "sdot usmmla smmla smmla"},
           {arm + "-mattr=+i8mm", "usdot usmmla smmla smmla"},
           {arm + "-mcpu=neoverse-v1,cortex-a76 -mattr=+dotprod", "sdot usdot sdot sdot"},
           {"-mtriple=thumbv7em-none-eabi", "smlad smlad smlad smlad"},
       })) {
    const Target target = parse_targets("llvm -mtriple=x86_64-linux-gnu " + text).back();
    const MicroKernel* bytes = micro_kernel_for(target, DType::int8);
    const auto exact = [&](DType left, bool is_constant) {
      return " " + std::string(choose_exact_kernel(target, left, DType::int8, is_constant).name);
    };
    CHECK(std::string(bytes != nullptr ? bytes->name : "none") + exact(DType::uint8, false) +
              exact(DType::int8, false) + exact(DType::int8, true) ==
          names);
    for (const MicroKernel& kernel : micro_kernels()) {
      if (kernel.runs_on(target) && kernel.rows == 1)
        CHECK(micro_kernel_for(target, kernel.factors)->cycles_per_product() <= kernel.cycles_per_product());
    }
  }
}

}  // namespace
}  // namespace ingot
