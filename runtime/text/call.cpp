#include "runtime/text/call.hpp"

#include <unicode/utf8.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <new>
#include <numeric>
#include <stdexcept>
#include <string>

namespace ingot::text {

size_t Call::element_count(const DLTensor& tensor) {
  return std::accumulate(tensor.shape, tensor.shape + tensor.ndim, size_t{1}, std::multiplies());
}

const IngotAttribute& Call::attribute(std::string_view name) const {
  const std::span all = attributes();
  return *std::ranges::find(all, name, &IngotAttribute::name);
}

std::string_view Call::text(std::string_view name) const {
  const IngotAttribute& found = attribute(name);
  return {found.text, found.count};
}

std::string_view Call::string_of(int64_t number) const {
  size_t bytes = 0;
  const char* start = strings().string_of(strings().table, number, &bytes);
  if (start == nullptr) throw std::logic_error("no string has the number " + std::to_string(number));
  return {start, bytes};
}

void Call::require_utf8() const {
  for (size_t position = 0; const int64_t number : input(0)) {
    const std::string_view string = string_of(number);
    const auto* bytes = reinterpret_cast<const uint8_t*>(string.data());
    for (size_t end = 0; end < string.size();) {
      const size_t start = end;
      UChar32 code = 0;
      U8_NEXT(bytes, end, string.size(), code);
      if (code < 0) {
        throw std::invalid_argument("string " + std::to_string(position) + " is not UTF-8, at byte " +
                                    std::to_string(start));
      }
    }
    ++position;
  }
}

int64_t Call::number_of(std::string_view string) const {
  const int64_t number = strings().number_of(strings().table, string.data(), string.size());
  if (number < 0) throw std::bad_alloc();
  return number;
}

std::span<char> Call::scratch(size_t bytes) const {
  char* start = strings().scratch(strings().table, bytes);
  if (start == nullptr) throw std::bad_alloc();
  return {start, bytes};
}

std::string_view Call::copy_of(std::string_view string) const {
  const std::span copy = scratch(string.size() + 1);
  *std::ranges::copy(string, copy.begin()).out = '\0';
  return {copy.data(), string.size()};
}

int32_t invoke(void (&function)(const Call&), IngotCall* call) noexcept {
  const auto fail = [&](const char* reason) {
    std::snprintf(call->message, call->message_capacity, "%s", reason);
    return 1;
  };
  try {
    function(Call(*call));
    return 0;
  } catch (const std::bad_alloc&) {
    return fail("there is not enough memory for its strings");
  } catch (const std::exception& error) {
    return fail(error.what());
  }
}

}  // namespace ingot::text
