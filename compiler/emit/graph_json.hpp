// The JSON graph of docs/reference/formats.md, which runtime/plan/plan.cpp reads back.
#pragma once

#include "compiler/ir/plan/module.hpp"

namespace ingot {

struct GraphJson {
  std::string text;
  uint64_t hash = 0;  ///< see <ingot/graph_hash.hpp>
};

/// `checksums` are those of the module's library.
GraphJson graph_json(const Module& module, const runtime::Checksums& checksums);

/// Whether graph_json wrote it, though it may have been reformatted, or else cut short.
bool is_graph_json(std::string_view text);

}  // namespace ingot
