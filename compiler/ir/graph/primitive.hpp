// The kinds of graph node.
//
// A node that has a definition is wholly described by it. Its kind only lets passes and templates recognise
// it. The kinds from Require on are steps of the plan rather than kernels: they are never folded, merged,
// dropped or reordered. Whatever is random or stateful must get that from a size that such a step sets.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/expr/shape.hpp"
#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

struct Algorithm;
struct ExternalFunction;

/// How a window slides along one spatial axis.
struct WindowAxis {
  Expr size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr pad_before = 0;
  Expr positions = 1;  ///< the output's size

  [[nodiscard]] Expr span() const { return (size - 1) * dilation + 1; }
  /// Where tap `tap` of the window at `position` lies in the input. It is out of range in the padding.
  [[nodiscard]] Expr source(Expr position, Expr tap) const {
    return position * stride + tap * dilation - pad_before;
  }
};
using Window = std::vector<WindowAxis>;

namespace primitive {

/// Any definition at all.
struct Formula {};
/// Element by element, with broadcasting. In `formula`, element k without indices stands for input k.
struct Map {
  Expr formula;
};
/// What an element's scale and zero point are. The two have one shape: a scalar, a vector along `axis`, or
/// with blocks the tensor's own shape, with an entry along `axis` for each block.
struct Granularity {
  int64_t axis = 0;
  int64_t block_size = 0;  ///< 0 for no blocks
};
/// round(x / scale) + zero point, saturated in the zero point's type. These are its three inputs.
struct Quantize : Granularity {};
/// (x - zero point) * scale. Its inputs are x, the scale and the zero point.
struct Dequantize : Granularity {};
/// The input again, in memory of its own. Never removed as redundant.
struct Copy {};
struct Reshape {};
/// Output axis i is input axis order[i].
struct Transpose {
  std::vector<int64_t> order;
};
struct Slice {
  Exprs starts;
  std::vector<int64_t> steps;
};
struct Concat {
  int64_t axis = 0;
};
/// A cache (input 0) with new entries (input 1) written into it along `axis`. Each sample, along axis 0, has
/// its own start (input 2). The positions from the end of its entries up to `cleared_to` become zero.
struct Update {
  int64_t axis = 0;
  Expr cleared_to = 0;
  bool wraps = false;  ///< entries that pass the end go to the start
};
/// The reduced axes, in rising order, stay with size 1.
struct Reduce {
  Op combiner = Op::add;
  std::vector<int64_t> axes;
};
/// [batch..., rows, depth] times [batch..., depth, columns]. Operands of 8 bits give int32 sums.
struct MatMul {};
/// [batch, channels, spatial...] with weights [filters, channels / groups, window...]. Operands of 8 bits
/// give int32 sums, and a third input may then be the scalar that the padding holds.
struct Conv {
  Window window;
  int64_t groups = 1;
};
/// A constant matrix [depth, columns] of float32 that is stored as narrow integers, as
/// ops/quantized/quantized_matrix.hpp lays them out. It is never folded: readers dequantize what they need.
struct QuantizedMatrix {
  int bits = 4;
  int64_t block = 32;        ///< how many steps of the depth share a scale and a zero point
  bool allows_int8 = false;  ///< whether a product may round its other operand to 8 bits, block by block
};
/// Explicit loops, for what no formula describes. The kernel's outputs are the node's, and it reads elements
/// of the node's inputs. A user's kernel has a buffer for each input instead.
struct Routine {
  std::shared_ptr<const Kernel> kernel;
  std::shared_ptr<const Algorithm> algorithm;  ///< what the kernel does, if a template can do that faster
};

/// Fails the run unless `condition` holds. The last "{}"s in `message` stand for `values`.
struct Require {
  Expr condition;
  std::string message;
  Exprs values;
};
/// Sets `size` to element `position` of the int64 input.
struct ReadSize {
  Expr size;
  int64_t position = 0;
};
/// Sets `size` to 56 random bits, new ones each time. With a seed, they depend only on it and on how often
/// the step has run.
struct Draw {
  Expr size;
  std::optional<int64_t> seed;
};
/// Calls a C function from outside, which may have effects.
struct External {
  std::shared_ptr<const ExternalFunction> function;
};
/// Sets each of `sizes` to its value and copies each input to its output, all at once. This is how values
/// leave a branch or go round a loop: the outputs are variables, which several nodes may assign. An input may
/// not itself be one of the outputs.
struct Assign {
  Exprs sizes;
  Exprs values;
};
/// Writes the input's elements into the output variable from element `offset` on, and keeps those before.
struct Append {
  Expr offset;
};
/// Control flow is flat too: If ... Else ... End, and Loop ... End, which repeats while `condition` holds.
struct If {
  Expr condition;
};
struct Else {};
struct Loop {
  Expr condition;  ///< a size variable
};
struct End {};

}  // namespace primitive

using Primitive =
    std::variant<primitive::Formula, primitive::Map, primitive::Quantize, primitive::Dequantize,
                 primitive::Copy, primitive::Reshape, primitive::Transpose, primitive::Slice,
                 primitive::Concat, primitive::Update, primitive::Reduce, primitive::MatMul, primitive::Conv,
                 primitive::QuantizedMatrix, primitive::Routine, primitive::Require, primitive::ReadSize,
                 primitive::Draw, primitive::External, primitive::Assign, primitive::Append, primitive::If,
                 primitive::Else, primitive::Loop, primitive::End>;

}  // namespace ingot
