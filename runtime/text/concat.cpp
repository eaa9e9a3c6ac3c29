#include <algorithm>

#include "runtime/text/call.hpp"

namespace ingot::text {
namespace {

/// The two inputs have one shape.
void concat(const Call& call) {
  std::ranges::transform(call.input(0), call.input(1), call.output(0).begin(), [&](int64_t a, int64_t b) {
    const std::string_view head = call.string_of(a);
    const std::string_view tail = call.string_of(b);
    const std::span whole = call.scratch(head.size() + tail.size());
    std::ranges::copy(tail, std::ranges::copy(head, whole.begin()).out);
    return call.number_of({whole.data(), whole.size()});
  });
}

}  // namespace

INGOT_TEXT_FUNCTION(concat)

}  // namespace ingot::text
