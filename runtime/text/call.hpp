// A call of one of the text library's functions. They are external functions (ingot/external.h) that see a
// string as its int64 number. compiler/ops/core/strings.cpp writes the calls.
#pragma once

#include <ingot/external.h>
#include <ingot/library.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace ingot::text {

/// Nothing here allocates, once the Context has made a run as large.
class Call {
 public:
  explicit Call(IngotCall& call) : call_(call) {}

  template <class T = int64_t>
  [[nodiscard]] std::span<const T> input(size_t position) const {
    return {static_cast<const T*>(call_.inputs[position].data), element_count(call_.inputs[position])};
  }
  template <class T = int64_t>
  [[nodiscard]] std::span<T> output(size_t position) const {
    return {static_cast<T*>(call_.outputs[position].data), element_count(call_.outputs[position])};
  }
  [[nodiscard]] int64_t integer(std::string_view name) const { return *attribute(name).ints; }
  [[nodiscard]] std::string_view text(std::string_view name) const;
  [[nodiscard]] std::span<const IngotAttribute> attributes() const {
    return {call_.attributes, call_.attribute_count};
  }
  [[nodiscard]] void*& state() const { return call_.state; }

  /// Throws unless all strings of the first input are.
  void require_utf8() const;
  /// It lasts until the next call of `number_of`.
  [[nodiscard]] std::string_view string_of(int64_t number) const;
  [[nodiscard]] int64_t number_of(std::string_view string) const;

  /// Each call of these two takes back the memory of the one before.
  [[nodiscard]] std::span<char> scratch(size_t bytes) const;
  /// With a zero after it.
  [[nodiscard]] std::string_view copy_of(std::string_view string) const;

 private:
  static size_t element_count(const DLTensor& tensor);
  [[nodiscard]] const IngotAttribute& attribute(std::string_view name) const;
  [[nodiscard]] const IngotRunStrings& strings() const {
    return *static_cast<const IngotRunStrings*>(call_.user_data);
  }

  IngotCall& call_;
};

/// Calls `function`, and turns what it throws into the call's status and message.
int32_t invoke(void (&function)(const Call&), IngotCall* call) noexcept;

}  // namespace ingot::text

/// Gives `function` the C name that plans call it by.
#define INGOT_TEXT_FUNCTION(function) \
  extern "C" int32_t ingot_text_##function(IngotCall* call) { return invoke(function, call); }
