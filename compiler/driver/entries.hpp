// From the files of one compile to its entries: their names, and the flags that are meant for each.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/driver/pipeline.hpp"

namespace ingot {

struct EntrySource {
  std::string path;
  std::string name;
  CompileOptions options;
};

/// A flag that names an input or a dimension goes to each file that has it, or to the one before a colon, as
/// in "decoder:input_ids". Refuses two files of one name. A lone file's name does not reach its pair.
std::vector<EntrySource> entry_sources(std::span<const std::string> paths, const CompileOptions& options);

}  // namespace ingot
