#include "compiler/frontends/onnx/file/tensor_reader.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/number_text.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// By TensorProto::DataType. The installed headers may know fewer.
constexpr auto type_names = std::to_array<std::string_view>({
    "undefined",
    "float32",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "int64",
    "string",
    "bool",
    "float16",
    "float64",
    "uint32",
    "uint64",
    "complex64",
    "complex128",
    "bfloat16",
    "float8_e4m3fn",
    "float8_e4m3fnuz",
    "float8_e5m2",
    "float8_e5m2fnuz",
    "uint4",
    "int4",
    "float4_e2m1fn",
    "float8_e8m0fnu",
    "uint2",
    "int2",
    "float6_e2m3fn",
    "float6_e3m2fn",
});

void expect_size(uint64_t given, uint64_t needed, std::string_view unit, std::span<const int64_t> shape) {
  if (given != needed) {
    refuse("its shape {} needs {} {}, but it has {}", list_text(shape), needed, unit, given);
  }
}

uint64_t byte_count(DType dtype, std::span<const int64_t> shape) {
  return checked_element_count(shape) * size_of(dtype);
}

Tensor copy_of(const void* data, DType dtype, std::vector<int64_t> shape) {
  Tensor tensor(dtype, std::move(shape));
  std::memcpy(tensor.bytes().data(), data, tensor.bytes().size());
  return tensor;
}

template <class Field>
Tensor from_field(const Field& field, DType dtype, std::vector<int64_t> shape) {
  expect_size(field.size(), checked_element_count(shape), "elements", shape);
  Tensor tensor(dtype, std::move(shape));
  if constexpr (std::same_as<typename Field::value_type, std::string>) {
    std::ranges::copy(field, tensor.elements<std::string>().begin());
  } else {
    with_storage_type(dtype, [&]<class T>(T) {
      std::ranges::transform(field, tensor.elements<T>().begin(),
                             [](auto value) { return static_cast<T>(value); });
    });
  }
  return tensor;
}

Tensor from_typed_fields(const onnx::TensorProto& proto, DType dtype, std::vector<int64_t> shape) {
  switch (dtype) {
    case DType::float32: return from_field(proto.float_data(), dtype, std::move(shape));
    case DType::float64: return from_field(proto.double_data(), dtype, std::move(shape));
    case DType::int64: return from_field(proto.int64_data(), dtype, std::move(shape));
    case DType::uint32:
    case DType::uint64: return from_field(proto.uint64_data(), dtype, std::move(shape));
    default: return from_field(proto.int32_data(), dtype, std::move(shape));
  }
}

/// The row-major position of a sparse tensor's entry, whose indices are one number or one for each axis.
int64_t sparse_position(const Tensor& indices, int64_t entry, const Tensor& dense) {
  const std::vector<int64_t> extents =
      indices.shape().size() == 1 ? std::vector{dense.size()} : dense.shape();
  int64_t position = 0;
  for (int64_t next = entry * std::ssize(extents); const int64_t extent : extents) {
    const int64_t index = indices.integer_at(next++);
    if (index < 0 || index >= extent) refuse("its index {} is out of range for size {}", index, extent);
    position = position * extent + index;
  }
  return position;
}

uint64_t parse_count(const std::string& key, const std::string& text) {
  const auto value = number_in<uint64_t>(text);
  if (!value) refuse("the {} of its external data is {}, which is not a size", key, in_quotes(text));
  return *value;
}

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// Such names are where keys and tokens are kept.
bool has_hidden_part(const fs::path& relative) {
  return std::ranges::any_of(relative, [](const fs::path& part) {
    return part != "." && part != ".." && part.native().starts_with('.');
  });
}

}  // namespace

std::string onnx_type_name(int64_t code) {
  return code >= 0 && code < std::ssize(type_names) ? std::string(type_names[code])
                                                    : fmt::format("number {}", code);
}

DType element_type_from_onnx(int64_t code) {
  const auto dtype = dtype_named(onnx_type_name(code));
  if (!dtype) refuse("the element type {} is not supported", onnx_type_name(code));
  return *dtype;
}

DType dtype_from_onnx(int64_t code) {
  const DType dtype = element_type_from_onnx(code);
  if (is_coded(dtype)) refuse("the element type {} is not supported here", name_of(dtype));
  return dtype;
}

Tensor TensorReader::read(const onnx::TensorProto& proto) const try {
  const DType dtype = element_type_from_onnx(proto.data_type());
  std::vector<int64_t> shape(proto.dims().begin(), proto.dims().end());
  if (dtype == DType::string) return from_field(proto.string_data(), dtype, std::move(shape));
  return is_narrow(dtype) ? read_narrow(proto, dtype, std::move(shape))
                          : read_as(proto, dtype, std::move(shape));
} catch (const Error& error) {
  throw error.within("tensor " + in_quotes(proto.name()));
}

Tensor TensorReader::read_as(const onnx::TensorProto& proto, DType dtype, std::vector<int64_t> shape) const {
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    return read_external(proto, dtype, std::move(shape));
  }
  if (!proto.has_raw_data()) return from_typed_fields(proto, dtype, std::move(shape));
  expect_size(proto.raw_data().size(), byte_count(dtype, shape), "bytes", shape);
  return copy_of(proto.raw_data().data(), dtype, std::move(shape));
}

Tensor TensorReader::read_narrow(const onnx::TensorProto& proto, DType dtype,
                                 std::vector<int64_t> shape) const {
  const int bits = bits_of(dtype);
  if (bits == 8) return reinterpreted(dtype, read_as(proto, DType::uint8, std::move(shape)));
  if (bits == 6 && !proto.int32_data().empty()) {  // the only form that is not packed
    const Tensor codes = read_as(proto, DType::uint8, std::move(shape));
    for (uint8_t& code : codes.elements<uint8_t>()) code &= (1U << bits) - 1;
    return reinterpreted(dtype, codes);
  }
  const Tensor bytes = with_context(
      fmt::format("{} {}, packed into bytes", name_of(dtype), list_text(shape)),
      [&] { return read_as(proto, DType::uint8, {packed_bytes(dtype, checked_element_count(shape))}); });
  return unpacked(dtype, std::move(shape), bytes);
}

Tensor TensorReader::read(const onnx::SparseTensorProto& proto) const try {
  constexpr uint64_t most_bytes = INT32_MAX;  // as for a dense tensor inside a file
  const DType dtype = element_type_from_onnx(proto.values().data_type());
  if (dtype == DType::string || dtype == DType::float8_e8m0fnu) {
    refuse("the element type {} is not supported here, since it has no zero", name_of(dtype));
  }
  const std::vector<int64_t> shape(proto.dims().begin(), proto.dims().end());
  if (byte_count(dtype, shape) > most_bytes) {
    refuse("made dense, its shape {} would take 2 GiB or more", list_text(shape));
  }
  Tensor dense(dtype, shape);
  const Tensor values = read(proto.values());
  if (values.size() == 0) return dense;
  const Tensor indices = read(proto.indices());
  const bool fits = indices.shape() == std::vector{values.size()} ||
                    indices.shape() == std::vector<int64_t>{values.size(), proto.dims_size()};
  if (!fits || !is_integer(indices.dtype())) {
    refuse("it has {} values, but {} indices of shape {}", values.size(), name_of(indices.dtype()),
           list_text(indices.shape()));
  }
  const int64_t width = size_of(dense.dtype());
  for (int64_t entry = 0; entry < values.size(); ++entry) {
    std::memcpy(&dense.bytes()[sparse_position(indices, entry, dense) * width],
                &values.bytes()[entry * width], width);
  }
  return dense;
} catch (const Error& error) {
  throw error.within("sparse tensor " + in_quotes(proto.values().name()));
}

Tensor TensorReader::read(const onnx::AttributeProto& proto) const {
  if (proto.has_sparse_tensor()) return read(proto.sparse_tensor());
  if (!proto.has_t()) refuse("the attribute {} is not a tensor", in_quotes(proto.name()));
  return read(proto.t());
}

Tensor TensorReader::take(onnx::TensorProto& proto) const {
  constexpr size_t large = 1 << 16;
  const std::vector<int64_t> shape(proto.dims().begin(), proto.dims().end());
  if (proto.raw_data().size() >= large && proto.data_location() != onnx::TensorProto::EXTERNAL) {
    const DType dtype = element_type_from_onnx(proto.data_type());
    const bool is_as_in_memory = dtype != DType::string && bits_of(dtype) >= 8;
    if (is_as_in_memory && proto.raw_data().size() == byte_count(dtype, shape)) {
      const std::shared_ptr<std::string> data(proto.release_raw_data());
      return {dtype, shape, {data, reinterpret_cast<std::byte*>(data->data())}};
    }
  }
  Tensor tensor = read(proto);
  google::protobuf::RepeatedField<float>().Swap(proto.mutable_float_data());
  std::string().swap(*proto.mutable_raw_data());
  return tensor;
}

std::string TensorReader::external_path(const std::string& location) const {
  const fs::path relative(location);
  const bool climbs = std::ranges::find(relative, "..") != relative.end();
  if (location.empty() || location.find('\0') != std::string::npos || relative.is_absolute() || climbs) {
    throw Error(fmt::format("its external data is at {}, but may not be named by an absolute path or \"..\"",
                            in_quotes(location)),
                "save the model again with its data beside it");
  }
  const fs::path folder = fs::absolute(model_path_).parent_path();
  std::error_code error;
  const fs::path resolved_folder = fs::canonical(model_path_, error).parent_path();
  fs::path file = fs::canonical(folder / relative, error);
  if (error) file = fs::canonical(resolved_folder / relative, error);
  if (error || !fs::is_regular_file(file)) {
    throw Error(fmt::format("its external data file {} is missing", in_quotes((folder / relative).string())),
                "copy that file along with the model");
  }
  if (!lies_in(file, fs::canonical(folder)) && !lies_in(file, resolved_folder)) {
    refuse("its external data {} is a link to {}, outside the model's folder", in_quotes(location),
           in_quotes(file.string()));
  }
  // A hidden folder that holds the model too, as a cache does, hides nothing from it.
  if (has_hidden_part(relative) || (has_hidden_part(file.lexically_relative(fs::canonical(folder))) &&
                                    has_hidden_part(file.lexically_relative(resolved_folder)))) {
    throw Error(
        fmt::format("its external data {} is a hidden file, or in a hidden folder", in_quotes(location)),
        "if it really is the model's, save the model again with another name for its data");
  }
  return file;
}

Tensor TensorReader::read_external(const onnx::TensorProto& proto, DType dtype,
                                   std::vector<int64_t> shape) const {
  const uint64_t length = byte_count(dtype, shape);
  std::string location;
  uint64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = parse_count(entry.key(), entry.value());
    if (entry.key() == "length") expect_size(parse_count(entry.key(), entry.value()), length, "bytes", shape);
  }
  const std::string path = external_path(location);
  const uint64_t file_size = fs::file_size(path);
  if (offset > file_size || length > file_size - offset) {
    refuse("it needs {} bytes from offset {} of its external data file {}, which has only {}", length, offset,
           in_quotes(location), file_size);
  }
  auto data = map_file(path, offset, length);
  // A process can hold only so many mappings, so small tensors are copied.
  constexpr uint64_t smallest_mapped = 1 << 18;
  if (length < smallest_mapped || offset % size_of(dtype) != 0) {
    return copy_of(data.get(), dtype, std::move(shape));
  }
  return {dtype, std::move(shape), std::move(data)};
}

}  // namespace ingot
