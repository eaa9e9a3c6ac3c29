// The graph's names for element types, and their DLPack codes. Shared by the compiler, the runtime and the
// command line; not part of the public API.
#pragma once

#include <ingot/ingot.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace ingot::runtime {

struct NamedType {
  std::string_view name;
  DLDataType type;
};

inline constexpr auto element_types = std::to_array<NamedType>({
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
    {"float8_e4m3fn", {INGOT_DL_FLOAT8_E4M3FN, 8, 1}},
    {"float8_e4m3fnuz", {INGOT_DL_FLOAT8_E4M3FNUZ, 8, 1}},
    {"float8_e5m2", {INGOT_DL_FLOAT8_E5M2, 8, 1}},
    {"float8_e5m2fnuz", {INGOT_DL_FLOAT8_E5M2FNUZ, 8, 1}},
    {"float8_e8m0fnu", {INGOT_DL_FLOAT8_E8M0FNU, 8, 1}},
    {"float6_e2m3fn", {INGOT_DL_FLOAT6_E2M3FN, 6, 1}},
    {"float6_e3m2fn", {INGOT_DL_FLOAT6_E3M2FN, 6, 1}},
    {"float4_e2m1fn", {INGOT_DL_FLOAT4_E2M1FN, 4, 1}},
    {"int4", {kDLInt, 4, 1}},
    {"uint4", {kDLUInt, 4, 1}},
    {"int2", {kDLInt, 2, 1}},
    {"uint2", {kDLUInt, 2, 1}},
});

/// Only the tensors of external functions have it.
inline constexpr NamedType handle_type{"handle", {INGOT_DL_HANDLE, 64, 1}};

inline bool same_type(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

inline bool is_string(DLDataType type) { return type.code == INGOT_DL_STRING; }

inline size_t element_bytes(DLDataType type) { return (type.bits + 7U) / 8U; }

inline std::optional<DLDataType> parse_element_type(std::string_view name) {
  for (const NamedType& known : element_types) {
    if (known.name == name) return known.type;
  }
  return std::nullopt;
}

/// Also describes types that no graph can have.
inline std::string element_type_name(DLDataType type) {
  for (const NamedType& known : element_types) {
    if (same_type(known.type, type)) return std::string(known.name);
  }
  if (type.code == INGOT_DL_SEQUENCE) return "sequence";
  return "{code " + std::to_string(type.code) + ", " + std::to_string(type.bits) + " bits, " +
         std::to_string(type.lanes) + " lanes}";
}

}  // namespace ingot::runtime
