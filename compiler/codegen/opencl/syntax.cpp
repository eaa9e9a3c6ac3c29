#include "compiler/codegen/opencl/syntax.hpp"

#include <cmath>
#include <map>

#include "compiler/codegen/gpu_rules.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/support/error.hpp"

namespace ingot::opencl {
namespace {

/// The shortest decimal that reads back as the same bits.
std::string real_text(DType dtype, Scalar value) {
  const bool is_single = dtype == DType::float32;
  const double real = value.real();
  if (!std::isfinite(real)) {
    if (is_single && std::isinf(real)) return real < 0 ? "-INFINITY" : "INFINITY";
    const auto bits =
        static_cast<uint64_t>(is_single ? reinterpret(value, dtype, DType::uint32).integer : value.integer);
    return fmt::format("as_{}({:#x}{})", type_name(dtype), bits, is_single ? "U" : "UL");
  }
  std::string text = number_text(dtype, value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return is_single ? text + "f" : text;
}

std::string literal_text(DType dtype, Scalar value) {
  const int64_t integer = value.integer;
  switch (dtype) {
    case DType::boolean: return integer != 0 ? "true" : "false";
    case DType::int32: return integer == INT32_MIN ? "INT_MIN" : std::to_string(integer);
    case DType::int64: return integer == INT64_MIN ? "LONG_MIN" : fmt::format("{}L", integer);
    case DType::uint32: return fmt::format("{}U", integer);
    case DType::uint64: return fmt::format("{}UL", static_cast<uint64_t>(integer));
    case DType::float16:
    case DType::bfloat16:
      return fmt::format("(ushort){:#x}", reinterpret(value, dtype, DType::uint16).integer);
    case DType::float32:
    case DType::float64: return real_text(dtype, value);
    default: return fmt::format("({}){}", type_name(dtype), integer);
  }
}

/// Whether `text` has an operator outside all brackets. Each binary one is written between spaces.
bool has_outer_operator(std::string_view text) {
  int depth = 0;
  for (const char letter : text) {
    if (letter == '(' || letter == '[') ++depth;
    if (letter == ')' || letter == ']') --depth;
    if (letter == ' ' && depth == 0) return true;
  }
  return text.starts_with('-');
}

}  // namespace

std::string as_operand(const Term& term) {
  return has_outer_operator(term.text) ? "(" + term.text + ")" : term.text;
}

DType held_as(Expr expr) {
  if (expr.dtype() != DType::index) return expr.dtype();
  return fits_32_bits(expr) ? DType::int32 : DType::int64;
}

std::string_view type_name(DType dtype) {
  static const std::map<DType, std::string_view> names{
      {DType::boolean, "bool"},   {DType::int8, "char"},       {DType::int16, "short"},
      {DType::int32, "int"},      {DType::int64, "long"},      {DType::uint8, "uchar"},
      {DType::uint16, "ushort"},  {DType::uint32, "uint"},     {DType::uint64, "ulong"},
      {DType::float16, "ushort"}, {DType::bfloat16, "ushort"}, {DType::float32, "float"},
      {DType::float64, "double"}, {DType::index, "long"}};
  if (!names.contains(dtype)) bug(fmt::format("OpenCL has no type for {}", name_of(dtype)));
  return names.at(dtype);
}

std::string_view stored_type_name(DType dtype) {
  return type_name(dtype == DType::boolean ? DType::uint8 : dtype);
}

Term literal(DType dtype, Scalar value) { return {literal_text(dtype, value), dtype}; }

Term converted(const Term& term, DType dtype) {
  if (term.dtype == dtype) return term;
  return {fmt::format("({}){}", type_name(dtype), as_operand(term)), dtype, term.is_compound};
}

std::string Listing::fresh_name(std::string_view hint) {
  // Nothing in the language is spelt as lower-case letters and digits, one underscore, and a number.
  constexpr size_t longest_stem = 24;
  std::string stem;
  for (const char letter : hint) {
    const bool is_kept =
        (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9' && !stem.empty());
    if (is_kept && stem.size() < longest_stem) stem += letter;
  }
  if (stem.empty()) stem += 'v';
  return fmt::format("{}_{}", stem, stem_uses_[stem]++);
}

void Listing::line(std::string_view text) { text_.append(2 * depth_, ' ').append(text).push_back('\n'); }

void Listing::open(std::string_view heading) {
  line(fmt::format("{} {{", heading));
  ++depth_;
}

void Listing::close() {
  --depth_;
  line("}");
}

Term Listing::named(const Term& term) {
  if (!term.is_compound) return term;
  Term name{fresh_name("t"), term.dtype};
  line(fmt::format("const {} {} = {};", type_name(term.dtype), name.text, term.text));
  return name;
}

}  // namespace ingot::opencl
