#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/frontends/kernel_file/kernel_files.hpp"
#include "compiler/frontends/onnx/import_options.hpp"
#include "compiler/ir/plan/caller_view.hpp"

namespace ingot {

class ImportLog;

/// A model as graphs of primitives, with every value's type inferred.
struct ImportedModel {
  /// The last serves every run. One before it is faster, but serves only the runs that fit its inputs'
  /// shapes, and give no input that it lacks.
  std::vector<Graph> versions;
  CallerView view;
  /// What the file calls the free dimensions, by the names of their sizes.
  std::map<std::string, std::string> dim_names;
};

/// `log` is of the first version.
ImportedModel import_model(const std::string& path, const ImportOptions& options, const KernelFiles& kernels,
                           ImportLog* log = nullptr);

}  // namespace ingot
