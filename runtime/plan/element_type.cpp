#include "runtime/plan/element_type.hpp"

#include <array>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

struct NamedType {
  std::string_view name;
  DLDataType type;
};

constexpr auto element_types = std::to_array<NamedType>({
    {"bool", {INGOT_DL_BOOL, 8, 1}},
    {"int8", {kDLInt, 8, 1}},
    {"int16", {kDLInt, 16, 1}},
    {"int32", {kDLInt, 32, 1}},
    {"int64", {kDLInt, 64, 1}},
    {"uint8", {kDLUInt, 8, 1}},
    {"uint16", {kDLUInt, 16, 1}},
    {"uint32", {kDLUInt, 32, 1}},
    {"uint64", {kDLUInt, 64, 1}},
    {"float16", {kDLFloat, 16, 1}},
    {"bfloat16", {kDLBfloat, 16, 1}},
    {"float32", {kDLFloat, 32, 1}},
    {"float64", {kDLFloat, 64, 1}},
    {"string", {INGOT_DL_STRING, 64, 1}},
});

}  // namespace

std::optional<DLDataType> parse_element_type(std::string_view name) {
  for (const NamedType& known : element_types) {
    if (known.name == name) return known.type;
  }
  return std::nullopt;
}

std::string element_type_name(DLDataType type) {
  for (const NamedType& known : element_types) {
    if (same_type(known.type, type)) return std::string(known.name);
  }
  return concat("{code ", type.code, ", ", type.bits, " bits, ", type.lanes, " lanes}");
}

}  // namespace ingot::runtime
