// What the compiler's tests share.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <string>
#include <string_view>

#include "compiler/ir/expr/print.hpp"

template <>
struct doctest::StringMaker<ingot::Expr> {
  static String convert(ingot::Expr expr) { return expr.defined() ? to_text(expr).c_str() : "undefined"; }
};

namespace ingot {

/// A raw string that starts with a line break, without that and without its first line's indentation.
inline std::string lines(std::string_view text) {
  const std::string indentation(text.substr(0, text.find_first_not_of("\n ")));
  std::string result(text);
  for (size_t at = 0; (at = result.find(indentation, at)) != std::string::npos; ++at) {
    result.replace(at, indentation.size(), "\n");
  }
  return result.substr(1) + "\n";
}

/// The same numbers with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  template <class Items>
  auto pick(const Items& items) {
    return items[between(0, std::ssize(items) - 1)];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace ingot
