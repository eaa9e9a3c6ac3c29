#include "runtime/text/pieces.hpp"

namespace ingot::text {
namespace {

/// The output has a row of pieces for each list, which empty strings fill up.
void list_pieces(const Call& call) {
  const std::span lists = call.input(0);
  const std::span rows = call.output(0);
  std::ranges::fill(rows, call.number_of(""));
  for (size_t i = 0; i < lists.size(); ++i) {
    const std::string_view list = call.string_of(lists[i]);
    std::ranges::copy(list, reinterpret_cast<char*>(rows.data() + (i * (rows.size() / lists.size()))));
  }
}

}  // namespace

INGOT_TEXT_FUNCTION(list_pieces)

}  // namespace ingot::text
