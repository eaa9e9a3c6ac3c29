#include "runtime/plan/json/document.hpp"

#include <rapidjson/reader.h>

#include <algorithm>
#include <charconv>
#include <functional>
#include <memory>
#include <vector>

namespace ingot::runtime::json {
namespace {

/// Parsing, hashing, reading and running all recurse along the nesting. An If or Loop takes two levels.
constexpr int max_depth = 512;

/// The parser stops at a zero, but takes all the bytes of a UTF-8 sequence before it looks at them.
constexpr size_t padding_bytes = 4;

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

template <typename Number>
bool parses_as(Number& number, std::string_view digits) {
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  return error == std::errc() && end == digits.end();
}

/// RapidJSON's own conversion rounds some floats wrongly, which would change the hash.
Json parse_number(std::string_view digits) {
  if (uint64_t count = 0; parses_as(count, digits)) return Json(count);
  if (int64_t integer = 0; parses_as(integer, digits)) return Json(integer);
  if (double real = 0; parses_as(real, digits)) return Json(real);
  refuse("it has a number that is out of range");
}

void sort_by_key(std::span<Member> members) {
  // The compiler writes them in order.
  if (std::ranges::adjacent_find(members, std::greater_equal(), &Member::key) == members.end()) return;
  std::ranges::make_heap(members, {}, &Member::key);  // half the code of std::sort
  std::ranges::sort_heap(members, {}, &Member::key);
  const auto twice = std::ranges::adjacent_find(members, {}, &Member::key);
  if (twice != members.end()) refuse("it has the field \"", twice->key, "\" twice");
}

// NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these by name

struct StrictUtf8 : rapidjson::UTF8<> {
  /// Spares ASCII a call for each letter.
  static bool Validate(auto& from, auto& to) {
    if (static_cast<unsigned char>(from.Peek()) > 0x7f) return UTF8::Validate(from, to);
    to.Put(from.Take());
    return true;
  }

  /// RapidJSON takes the second half of a surrogate pair without the first, and makes invalid UTF-8 of it.
  static void Encode(auto& stream, unsigned code_point) {
    if (code_point >= 0xdc00 && code_point <= 0xdfff) refuse("it has a string that is not Unicode");
    UTF8::Encode(stream, code_point);
  }
};

/// Values wait on a stack until their list or object ends, and then move to the arena side by side.
class TreeBuilder : public rapidjson::BaseReaderHandler<StrictUtf8, TreeBuilder> {
 public:
  explicit TreeBuilder(std::pmr::memory_resource& arena) : arena_(&arena) {}

  [[nodiscard]] Json root() const { return stack_.front(); }

  bool Null() { return push(Json()); }
  bool Bool(bool truth) { return push(Json(truth)); }
  bool RawNumber(const char* digits, size_t size, bool /*copy*/) {
    return push(parse_number({digits, size}));
  }
  /// Keys come here too.
  bool String(const char* text, size_t size, bool /*copy*/) {
    return push(Json(std::string_view(text, size)));
  }
  bool StartArray() { return open(); }
  bool StartObject() { return open(); }

  bool EndArray(size_t size) {
    const std::span items(arena_.allocate_object<Json>(size), size);
    std::ranges::uninitialized_copy(std::span(stack_).last(size), items);
    return close(size, Json(items));
  }

  bool EndObject(size_t size) {
    const std::span members(arena_.allocate_object<Member>(size), size);
    const std::span keys_and_values = std::span(stack_).last(2 * size);
    for (size_t i = 0; i < size; ++i) {
      new (&members[i]) Member{keys_and_values[2 * i].string(), keys_and_values[(2 * i) + 1]};
    }
    sort_by_key(members);
    return close(2 * size, Json(members));
  }

 private:
  bool push(Json value) {
    stack_.push_back(value);
    return true;
  }

  bool open() {
    if (++depth_ > max_depth) refuse("it nests deeper than ", max_depth, " levels");
    return true;
  }

  bool close(size_t parts, Json whole) {
    --depth_;
    stack_.erase(stack_.end() - static_cast<ptrdiff_t>(parts), stack_.end());
    return push(whole);
  }

  std::pmr::polymorphic_allocator<> arena_;
  std::vector<Json> stack_;
  int depth_ = 0;
};

// NOLINTEND(readability-identifier-naming)

}  // namespace

Document::Document(const File& file) {
  const size_t size = file.size();
  if (size == 0) refuse("it is empty");
  if (size > UINT32_MAX) refuse("it has 4 GiB or more");  // the parser and Json count in 32 bits
  text_.resize(size + padding_bytes);
  file.read(0, text_.data(), size);
  if (text_.starts_with(byte_order_mark)) std::fill_n(text_.begin(), byte_order_mark.size(), ' ');

  constexpr unsigned flags = rapidjson::kParseInsituFlag | rapidjson::kParseValidateEncodingFlag |
                             rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::InsituStringStream stream(text_.data());
  TreeBuilder builder(arena_);
  const rapidjson::ParseResult result =
      rapidjson::GenericReader<StrictUtf8, StrictUtf8>().Parse<flags>(stream, builder);
  if (result.IsError() || stream.Tell() != size) {
    refuse("it is truncated or not JSON (at byte ", (result.IsError() ? result.Offset() : stream.Tell()) + 1,
           ")");
  }
  root_ = builder.root();
}

}  // namespace ingot::runtime::json
