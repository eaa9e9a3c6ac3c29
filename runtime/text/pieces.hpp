// Cutting strings into pieces takes two calls, because the first finds the size of the second's output.
// `cut(string, take)` calls `take` with each piece of the string, in order.
#pragma once

#include <algorithm>
#include <span>
#include <string_view>

#include "runtime/text/call.hpp"

namespace ingot::text {

/// The outputs are each string's number of pieces, and the largest of those.
void count_pieces(const Call& call, const auto& cut) {
  int64_t most = 0;
  std::ranges::transform(call.input(0), call.output(0).begin(), [&](int64_t string) {
    int64_t count = 0;
    cut(call.string_of(string), [&](std::string_view) { ++count; });
    most = std::max(most, count);
    return count;
  });
  call.output(1)[0] = most;
}

/// The output has a row of pieces for each string, which empty strings fill up.
void list_pieces(const Call& call, const auto& cut) {
  const std::span strings = call.input(0);
  const std::span rows = call.output(0);
  std::ranges::fill(rows, call.number_of(""));
  for (size_t i = 0; i < strings.size(); ++i) {
    size_t next = i * (rows.size() / strings.size());
    cut(call.copy_of(call.string_of(strings[i])),
        [&](std::string_view piece) { rows[next++] = call.number_of(piece); });
  }
}

}  // namespace ingot::text
