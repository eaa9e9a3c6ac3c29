// Seeded properties of the texts that the compiler reads.
#include <fmt/core.h>

#include <filesystem>

#include "compiler/ir/loop/code.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/support/files.hpp"
#include "tests/compiler/helpers.hpp"
#include "tests/fuzz/mutation.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace ingot {
namespace {

constexpr auto dtypes = std::to_array({DType::boolean, DType::int8, DType::int32, DType::uint64,
                                       DType::float16, DType::float32, DType::float64, DType::index});

/// Well-typed kernels that compute nothing in particular.
class RandomKernel {
 public:
  explicit RandomKernel(uint64_t seed) : random_(seed) {}

  Kernel build() {
    const Exprs sizes{size_named("n"), size_named("odd \"name\"", true)};
    visible_ = sizes;
    for (const DType dtype : dtypes)
      buffers_.push_back(code_.buffer("b", dtype, sizes[0] * 3 + 1, Scope::output));
    visible_.push_back(code_.tasks(sizes[0]));
    if (chance(2)) visible_.push_back(code_.threads(64));
    block(3);
    Kernel kernel = code_.finish("random");
    kernel.sizes = sizes;
    return kernel;
  }

 private:
  bool chance(int64_t odds) { return random_.between(1, odds) == 1; }

  Expr leaf(DType dtype, int lanes) {
    const Expr name = random_.pick(visible_);
    if (!chance(4) && (name->lanes == 1 || name->lanes == lanes)) return cast(dtype, name);
    if (!is_float(dtype)) return cast(dtype, random_.between(-9, 9));
    return cast(dtype, random_.pick(std::to_array({0.1, -0.0, -3e30, 1e-40, HUGE_VAL, -HUGE_VAL})));
  }

  Expr place(DType dtype, int lanes, int depth) {
    const Buffer& buffer = *std::ranges::find(buffers_, dtype, &Buffer::dtype);
    const Expr start = value(DType::index, 1, depth);
    const Expr stride = leaf(DType::index, 1);
    return load(buffer.name, dtype, ramp(start, stride, lanes),
                chance(2) ? true : value(DType::boolean, lanes, depth));
  }

  Expr operation(DType dtype, int lanes, int depth) {
    const auto op = static_cast<Op>(random_.between(static_cast<int>(Op::add), static_cast<int>(Op::pow)));
    const DType from = is_comparison(op) ? random_.pick(dtypes) : dtype;
    if (!applies_to(op, from)) return leaf(dtype, lanes);
    const bool is_unary =
        op == Op::neg || op == Op::abs || op == Op::bit_not || (op >= Op::sqrt && op < Op::pow);
    Exprs operands(is_unary ? 1 : op == Op::fma ? 3 : 2);
    for (Expr& operand : operands) operand = value(from, lanes, depth);
    return cast(dtype, make(op, operands));
  }

  Expr value(DType dtype, int lanes, int depth) {
    if (depth-- == 0) return leaf(dtype, lanes);
    const auto pair = [&] { return Exprs{value(DType::boolean, lanes, depth), value(dtype, lanes, depth)}; };
    switch (random_.between(0, 11)) {
      case 0: return place(dtype, lanes, depth);
      case 1: return cast(dtype, value(random_.pick(dtypes), lanes, depth));
      case 2: return splat(value(dtype, 1, depth), lanes);
      case 3: return is_half(dtype) ? leaf(dtype, lanes) : reduce_lanes(Op::max, value(dtype, 4, depth));
      case 4: {
        const Exprs x = pair();
        return select(x[0], x[1], value(dtype, lanes, depth));
      }
      case 5: {
        const Exprs x = pair();
        return check(x[0], x[1], "a \\ message\n");
      }
      default: return operation(dtype, lanes, depth);
    }
  }

  void statement(int depth) {
    const DType dtype = random_.pick(dtypes);
    const int lanes = chance(2) ? 1 : 4;
    const auto inner = [&] { block(depth - 1); };
    switch (random_.between(0, depth > 0 ? 6 : 3)) {
      case 0:
      case 1: return visible_.push_back(code_.let("v", value(dtype, lanes, 4)));
      case 2: {
        const Expr target = place(dtype, lanes, 1);
        return code_.store(target, value(dtype, target->lanes, 4));
      }
      case 3: return code_.barrier();
      case 4: return code_.branch(value(DType::boolean, 1, 2), inner, inner);
      case 5: return code_.repeat(value(DType::boolean, 1, 2), inner);
      default:
        code_.loop("i", value(DType::index, 1, 1), [&](Expr i) {
          visible_.push_back(i);
          inner();
          visible_.pop_back();
        });
    }
  }

  void block(int depth) {
    const size_t outer = visible_.size();
    for (int64_t count = random_.between(1, 4); count > 0; --count) statement(depth);
    visible_.resize(outer);
  }

  Random random_;
  Code code_;
  std::vector<Buffer> buffers_;
  Exprs visible_;
};

TEST_CASE("a random kernel reads back as it was printed") {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    const Kernel kernel = RandomKernel(seed).build();
    verify(kernel);
    const std::string text = to_text(kernel);
    const Kernel again = parse_kernels(text)[0];
    REQUIRE(to_text(again) == text);
    REQUIRE((identity_key(again) == identity_key(kernel)));
  }
}

TEST_CASE("a kernel file with a small change is taken or refused") {
  std::vector<std::filesystem::path> paths(std::filesystem::directory_iterator(INGOT_SAMPLES "/custom"), {});
  std::erase_if(paths, [](const auto& path) { return path.extension() != ".ingot"; });
  std::ranges::sort(paths);
  REQUIRE(!paths.empty());
  for (const auto& path : paths) {
    const std::string whole = read_file(path);
    for (uint64_t seed = 0; seed < 40; ++seed) {
      const std::string text = mutated(whole, seed);
      CAPTURE(text);
      CHECK_NOTHROW(LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(text.data()), text.size()));
    }
  }
}

}  // namespace
}  // namespace ingot
