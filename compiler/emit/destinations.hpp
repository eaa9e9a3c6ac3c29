// Where a compile's files go, and how an earlier compile's are told from other files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/support/output_files.hpp"

namespace ingot {

struct Destinations {
  /// Claims `prefix`.so, `prefix`.json, and `prefix`.KIND for each kind of dump.
  Destinations(OutputFiles& outputs, const std::string& prefix, const std::vector<std::string>& dump_kinds);

  Destination library;
  Destination graph;
  std::map<std::string, Destination> dumps;  ///< by kind
};

}  // namespace ingot
