// The text of an operator's schedules (docs/reference/schedules.md).
#pragma once

#include "compiler/frontends/kernel_file/tensor_lines.hpp"

namespace ingot::directives {

/// Tensors are numbered as the lines' elements are: the inputs, and then the lines.
using TensorId = size_t;

struct Directive {
  enum class Kind : uint8_t { split, fuse, reorder, vectorize, unroll, parallel, bind, stage, compute };

  Kind kind = Kind::split;
  Token word;
  TensorId owner = 0;          ///< of the loops
  std::vector<Token> loops;    ///< each with the owner's name taken off: "i.0" for "y.i.0"
  std::vector<Token> results;  ///< the loops that a split or fuse makes
  Expr factor;                 ///< of a split
  bool is_to_threads = false;  ///< of a bind
  TensorId placed = 0;         ///< what is staged or computed
  std::optional<Scope> scope;  ///< where that is kept; `output` stands for global memory

  [[nodiscard]] bool places() const { return kind == Kind::stage || kind == Kind::compute; }
};
using Schedule = std::vector<Directive>;

/// Reads all the schedules that follow `lines`, and checks their names. Gives the one for this kind of
/// device. It is empty if there is none, or if it steers a reduction that this node's sizes leave no trace
/// of.
Schedule parse_schedules(Tokens& tokens, const Signature& signature, const TensorLines& lines,
                         bool is_for_gpu);

/// Whether `name` is a list, such as "i...", and `loop` one of its entries.
bool is_entry_of(std::string_view name, std::string_view loop);

}  // namespace ingot::directives
