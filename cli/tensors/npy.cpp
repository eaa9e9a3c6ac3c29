#include "cli/tensors/npy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "cli/tensors/convert.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t highest_rank = 64;  // NumPy's own

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr auto type_codes = std::to_array<TypeCode>({
    {"b1", DType::boolean},
    {"i1", DType::int8},
    {"i2", DType::int16},
    {"i4", DType::int32},
    {"i8", DType::int64},
    {"u1", DType::uint8},
    {"u2", DType::uint16},
    {"u4", DType::uint32},
    {"u8", DType::uint64},
    {"V1", DType::uint8},
    {"f1", DType::float8_e5m2},
    {"f2", DType::float16},
    {"V2", DType::bfloat16},
    {"f4", DType::float32},
    {"f8", DType::float64},
});

struct Header {
  DType dtype = DType::float32;
  bool is_void = false;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
  std::optional<int64_t> string_length;  ///< for strings, each of which is that many elements of `dtype`
};

std::string_view take(std::string_view& content, size_t bytes) {
  if (content.size() < bytes) refuse("it is truncated inside its header");
  const std::string_view taken = content.substr(0, bytes);
  content.remove_prefix(bytes);
  return taken;
}

void skip(std::string_view& text, std::string_view letters) {
  text.remove_prefix(std::min(text.find_first_not_of(letters), text.size()));
}

/// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (1, 3), }
std::string_view text_after_key(std::string_view header, std::string_view key) {
  const size_t position = header.find(key);
  if (position == std::string_view::npos) refuse("its header has no '{}'", key);
  header.remove_prefix(position + key.size());
  skip(header, "'\"");
  skip(header, ": ");
  return header;
}

void parse_type(std::string_view text, Header& header) {
  if (text.starts_with('[')) refuse("it holds records, not plain numbers");
  skip(text, "'\"");
  header.big_endian = text.starts_with('>');
  skip(text, "<>|=");
  const std::string_view code = text.substr(0, text.find_first_of("'\""));
  if (code == "O") {
    throw Error("it holds pickled Python objects",
                "save arrays by name, with np.savez(path, **arrays), and strings with .astype(str)");
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    uint32_t length = 0;
    if (std::from_chars(code.begin() + 1, code.end(), length).ec != std::errc()) {
      refuse("its header has a malformed type");
    }
    // Without this, a header alone could ask for any number of strings.
    if (length == 0) refuse("its type of strings has no room for a letter");
    header.dtype = code.starts_with('U') ? DType::uint32 : DType::uint8;
    header.string_length = length;
    return;
  }
  const auto* found = std::ranges::find(type_codes, code, &TypeCode::code);
  if (found == type_codes.end()) {
    refuse("it has the NumPy type {}, and only bool, integer, float and string arrays are supported",
           in_quotes(code));
  }
  header.dtype = found->dtype;
  header.is_void = code == "V1";
}

std::vector<int64_t> parse_shape(std::string_view text) {
  if (!text.starts_with('(')) refuse("its header has a malformed shape");
  std::vector<int64_t> shape;
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, ")) {  // Python 2 wrote 3L
    const auto [end, error] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (error != std::errc()) refuse("its header has a malformed shape");
    if (shape.size() > highest_rank) refuse("it has more than {} axes", highest_rank);
    text.remove_prefix(end - text.begin());
  }
  return shape;
}

/// Gives the length of the header's text, which follows.
uint32_t take_preamble(std::string_view& content) {
  if (!content.starts_with(npy_magic)) refuse("it is not a NumPy array");
  const int version = static_cast<unsigned char>(take(content, npy_magic.size() + 2)[npy_magic.size()]);
  if (version < 1 || version > 3) refuse("it has the unknown .npy version {}", version);
  uint32_t length = 0;
  const std::string_view length_bytes = take(content, version == 1 ? 2 : 4);
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  // Only records need more than version 1 allows.
  if (length > 16 * UINT16_MAX) refuse("its header claims {} bytes", length);
  return length;
}

Header take_header(std::string_view& content) {
  const std::string_view text = take(content, take_preamble(content));
  Header header;
  parse_type(text_after_key(text, "descr"), header);
  header.fortran_order = text_after_key(text, "fortran_order").starts_with("True");
  header.shape = parse_shape(text_after_key(text, "shape"));
  return header;
}

std::vector<int64_t> stored_shape_of(const Header& header) {
  std::vector<int64_t> shape = header.shape;
  if (header.string_length) shape.push_back(*header.string_length);
  return shape;
}

DType element_type_of(const Header& header) { return header.string_length ? DType::string : header.dtype; }

void require_size(const Header& header, uint64_t data_bytes) {
  const auto bytes =
      static_cast<uint64_t>(checked_element_count(stored_shape_of(header)) * size_of(header.dtype));
  if (data_bytes == bytes) return;
  refuse("{} {} takes {} bytes, and it has {}", name_of(element_type_of(header)), list_text(header.shape),
         bytes, data_bytes);
}

/// In Fortran order the first axis moves fastest. This walks `source` in order and scatters.
void copy_from_fortran_order(std::string_view source, const std::vector<int64_t>& shape, size_t width,
                             const Tensor& tensor) {
  std::vector<int64_t> index(shape.size());
  for (size_t offset = 0; offset < source.size(); offset += width) {
    int64_t position = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) position = (position * shape[axis]) + index[axis];
    std::memcpy(&tensor.bytes()[position * width], &source[offset], width);
    for (size_t axis = 0; axis < shape.size() && ++index[axis] == shape[axis]; ++axis) index[axis] = 0;
  }
}

void swap_byte_order(const Tensor& tensor) {
  const int64_t width = size_of(tensor.dtype());
  for (int64_t i = 0; i < tensor.size(); ++i) std::ranges::reverse(tensor.bytes().subspan(i * width, width));
}

/// NumPy pads strings to one length with zeros. `letters` has that length as one more axis.
Tensor strings_from(const Tensor& letters, const Header& header) {
  const int64_t length = letters.shape().back();
  Tensor strings(DType::string, header.shape);
  for (int64_t start = 0; std::string & string : strings.elements<std::string>()) {
    string = header.dtype == DType::uint8
                 ? std::string(letters.elements<char>().data() + start, length)
                 : to_utf8({letters.elements<char32_t>().data() + start, static_cast<size_t>(length)});
    string.erase(string.find_last_not_of('\0') + 1);
    start += length;
  }
  return strings;
}

/// The inverse, in Unicode.
Tensor letters_of(const Tensor& strings) {
  std::vector<std::u32string> texts;
  int64_t length = 1;
  for (const std::string& string : strings.elements<std::string>()) {
    length = std::max(length, std::ssize(texts.emplace_back(to_utf32(string))));
  }
  Tensor letters(DType::uint32, {strings.size(), length});
  for (int64_t i = 0; i < strings.size(); ++i) {
    std::ranges::copy(texts[i], &letters.elements<char32_t>()[i * length]);
  }
  return letters;
}

/// A tensor's type code, and its elements as NumPy stores them.
std::pair<std::string, Tensor> stored_form(const Tensor& tensor) {
  if (tensor.dtype() == DType::string) {
    const Tensor letters = letters_of(tensor);
    return {fmt::format("U{}", letters.shape().back()), letters};
  }
  const Tensor stored = convert(tensor, numpy_type_for(tensor.dtype()));
  return {std::string(std::ranges::find(type_codes, stored.dtype(), &TypeCode::dtype)->code), stored};
}

}  // namespace

size_t npy_header_bytes(std::string_view preamble) {
  std::string_view rest = preamble;
  const uint32_t length = take_preamble(rest);
  return preamble.size() - rest.size() + length;
}

StoredTensor summarize_npy(std::string_view header, uint64_t file_bytes) {
  const uint64_t data_bytes = file_bytes - std::min<uint64_t>(npy_header_bytes(header), file_bytes);
  const Header parsed = take_header(header);
  require_size(parsed, data_bytes);
  return {.dtype = element_type_of(parsed), .shape = parsed.shape, .is_void = parsed.is_void};
}

Tensor decode_npy(std::string_view content) {
  const Header header = take_header(content);
  require_size(header, content.size());
  Tensor tensor(header.dtype, stored_shape_of(header));
  if (header.fortran_order) {
    copy_from_fortran_order(content, header.shape, size_of(header.dtype) * header.string_length.value_or(1),
                            tensor);
  } else {
    std::memcpy(tensor.bytes().data(), content.data(), content.size());
  }
  if (header.big_endian) swap_byte_order(tensor);
  if (header.dtype == DType::boolean) {
    for (uint8_t& truth : tensor.elements<uint8_t>()) truth = truth != 0 ? 1 : 0;
  }
  return header.string_length ? strings_from(tensor, header) : tensor;
}

std::string encode_npy(const Tensor& tensor) {
  const auto [code, stored] = stored_form(tensor);
  const std::string sizes =
      join(tensor.shape(), " ", [](int64_t size) { return std::to_string(size) + ","; });
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   size_of(stored.dtype()) == 1 ? '|' : '<', code, sizes);

  // The magic, the version, the header's length, the header and a line break fill a multiple of 64 bytes.
  constexpr size_t alignment = 64;
  header.append(alignment - 1 - ((npy_magic.size() + 4 + header.size()) % alignment), ' ').push_back('\n');
  std::string content(npy_magic);
  content += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  content += header;
  return content.append(reinterpret_cast<const char*>(stored.bytes().data()), stored.bytes().size());
}

}  // namespace ingot::cli
