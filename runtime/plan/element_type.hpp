// The graph's names for element types, and their DLPack codes.
#pragma once

#include <ingot/ingot.h>

#include <optional>
#include <string>
#include <string_view>

namespace ingot::runtime {

inline bool same_type(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

inline bool is_string(DLDataType type) { return type.code == INGOT_DL_STRING; }

inline size_t element_bytes(DLDataType type) { return type.bits / 8U; }

std::optional<DLDataType> parse_element_type(std::string_view name);

/// Also describes types that no graph can have.
std::string element_type_name(DLDataType type);

}  // namespace ingot::runtime
