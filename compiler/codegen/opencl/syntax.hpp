// The small parts of OpenCL C: types, literals, identifiers and indented lines.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "compiler/ir/expr/expr.hpp"

namespace ingot::opencl {

/// A C expression for one number, with no side effects.
struct Term {
  std::string text;
  DType dtype = DType::int32;  ///< never an index: see `held_as`
  bool is_compound = false;    ///< whether it computes anything
};

/// The text of `term`, safe beside any operator.
std::string as_operand(const Term& term);

/// The type that stands for `expr`'s: an index is an int32 or an int64.
DType held_as(Expr expr);

/// The 16-bit floats are held as their bits.
std::string_view type_name(DType dtype);
/// Likewise, in a buffer, where a boolean is a byte.
std::string_view stored_type_name(DType dtype);

Term literal(DType dtype, Scalar value = {});
/// C's cast, where the types differ.
Term converted(const Term& term, DType dtype);

/// The body of one function, written a line at a time.
class Listing {
 public:
  /// A new identifier that resembles `hint`, which may be any text. It is no keyword, macro or built-in.
  std::string fresh_name(std::string_view hint);

  void line(std::string_view text);
  /// Writes `heading` and a brace, and indents what follows until `close`.
  void open(std::string_view heading);
  void close();

  /// `term` evaluated here and now, so that its text may be repeated.
  Term named(const Term& term);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  size_t depth_ = 0;
  std::unordered_map<std::string, int> stem_uses_;
};

}  // namespace ingot::opencl
