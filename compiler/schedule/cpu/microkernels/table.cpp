// The micro-kernels of all CPUs. Templates and cost models know instruction sets only through these rows.
// codegen/cpu/dot_products.cpp turns a `dot` into the instructions that they are named for.
#include <array>

#include "compiler/ir/expr/matrix_dot.hpp"
#include "compiler/schedule/cpu/microkernels/microkernel.hpp"
#include "compiler/target/integer_products.hpp"

namespace ingot {
namespace {

using enum DType;

bool is_any(const Target&) { return true; }
bool is_x86(const Target& target) { return target.arch == "x86_64"; }
bool is_arm(const Target& target) { return target.arch == "aarch64"; }
bool is_wasm(const Target& target) { return target.arch == "wasm32"; }
bool has_ssse3(const Target& target) { return target.has("ssse3"); }
bool has_full_vnni(const Target& target) { return has_vnni(target, integer_register_bytes(target)); }
bool has_dotprod(const Target& target) { return target.has("dotprod"); }
bool has_dsp(const Target& target) { return target.has("dsp"); }
bool has_i8mm(const Target& target) { return target.has("i8mm"); }

Expr multiply_then_add(Expr left, Expr right, Expr sums) { return left * right + sums; }
Expr multiply_matrices(Expr left, Expr right, Expr sums) { return matrix_dot({left, right, sums}); }

// Of the rows for the same factors, the faster come first. A core does three integer operations a cycle.
// clang-format off
constexpr auto table = std::to_array<MicroKernel>({
    {.name = "fma", .runs_on = is_any, .factors = float32, .sums = float32, .multiply_add = fma},
    {.name = "fma64", .runs_on = is_any, .factors = float64, .sums = float64, .multiply_add = fma},
    {.name = "mul32", .runs_on = is_any, .factors = int32, .sums = int32,
     .spare_registers = 1, .cycles = 1, .multiply_add = multiply_then_add},
    // Most CPUs put this product together from three of the factors' halves.
    {.name = "mul64", .runs_on = is_any, .factors = int64, .sums = int64,
     .spare_registers = 6, .cycles = 3, .multiply_add = multiply_then_add},

    {.name = "vpdpbusd", .runs_on = has_full_vnni, .factors = int8, .sums = int32, .mixes_signs = true},
    // Twice that, then paddw, pmaddwd and paddd. The spares hold two partial sums and a vector of ones.
    {.name = "pmaddubsw", .runs_on = has_ssse3, .factors = int8, .sums = int32, .mixes_signs = true,
     .saturates = true, .words = 2, .spare_registers = 3, .cycles = 5.0 / 3, .multiplications = 3},
    {.name = "vpdpwssd", .runs_on = has_full_vnni, .factors = int16, .sums = int32},
    // That, and paddd.
    {.name = "pmaddwd", .runs_on = is_x86, .factors = int16, .sums = int32,
     .spare_registers = 1, .cycles = 2.0 / 3},
    {.name = "dot_i16x8", .runs_on = is_wasm, .factors = int16, .sums = int32,
     .spare_registers = 1, .cycles = 2.0 / 3},

    // Putting two rows into one register takes a little of the multipliers' time.
    {.name = "smmla", .runs_on = has_i8mm, .factors = int8, .sums = int32,
     .rows = 2, .cycles = 0.6, .multiply_add = multiply_matrices},
    {.name = "usmmla", .runs_on = has_i8mm, .factors = int8, .sums = int32, .mixes_signs = true,
     .rows = 2, .cycles = 0.6, .multiply_add = multiply_matrices},
    {.name = "sdot", .runs_on = has_dotprod, .factors = int8, .sums = int32},
    {.name = "usdot", .runs_on = has_i8mm, .factors = int8, .sums = int32, .mixes_signs = true},
    // Twice that and sadalp, on operands that are shuffled apart.
    {.name = "smull", .runs_on = is_arm, .factors = int8, .sums = int32,
     .spare_registers = 10, .cycles = 4.0 / 3, .multiplications = 2},

    // Twice that, on words whose bytes sxtb16 has widened.
    {.name = "smlad", .runs_on = has_dsp, .factors = int8, .sums = int32, .cycles = 2, .multiplications = 2},
});
// clang-format on

}  // namespace

std::span<const MicroKernel> micro_kernels() { return table; }

}  // namespace ingot
