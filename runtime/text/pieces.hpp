// Cutting strings into pieces takes two calls, because the first finds the size of the second's output. It
// leaves each string's list of pieces in the run's table: their numbers, as the bytes of one more string.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "runtime/text/call.hpp"

namespace ingot::text {

/// The outputs are each string's list, its number of pieces, and the largest of those. `cut(string, take)`
/// calls `take` with each piece of the string, in order: at most one more than it has bytes.
void cut_into_pieces(const Call& call, const auto& cut) {
  const std::span strings = call.input(0);
  const std::span lists = call.output(0);
  const std::span counts = call.output(1);
  int64_t most = 0;
  for (size_t i = 0; i < strings.size(); ++i) {
    const std::string_view string = call.string_of(strings[i]);
    char* const copy = call.scratch(string.size() + ((string.size() + 1) * sizeof(int64_t))).data();
    char* const list = std::ranges::copy(string, copy).out;
    int64_t count = 0;
    cut(std::string_view(copy, list), [&](std::string_view piece) {
      const int64_t number = call.number_of(piece);
      std::memcpy(list + (count++ * sizeof number), &number, sizeof number);
    });
    lists[i] = call.number_of({list, count * sizeof(int64_t)});
    counts[i] = count;
    most = std::max(most, count);
  }
  call.output(2)[0] = most;
}

}  // namespace ingot::text
