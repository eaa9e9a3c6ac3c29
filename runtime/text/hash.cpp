#include <algorithm>
#include <cstdint>
#include <ingot/murmur3.hpp>
#include <string_view>

#include "runtime/text/call.hpp"

namespace ingot::text {
namespace {

/// Of up to four bytes.
uint32_t word_in(std::string_view bytes) {
  uint32_t word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), sizeof(word));
  return word;
}

void murmur_hash(const Call& call) {
  const auto seed = static_cast<uint32_t>(call.integer("seed"));
  std::ranges::transform(call.input(0), call.output<uint32_t>(0).begin(), [&](int64_t number) {
    const std::string_view string = call.string_of(number);
    Murmur3 hash(seed);
    std::string_view rest = string;
    for (; rest.size() >= sizeof(uint32_t); rest.remove_prefix(sizeof(uint32_t))) hash.add(word_in(rest));
    return hash.finish(word_in(rest), static_cast<uint32_t>(string.size()));
  });
}

}  // namespace

INGOT_TEXT_FUNCTION(murmur_hash)

}  // namespace ingot::text
