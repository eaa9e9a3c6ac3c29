#pragma once

#include <string>

#include "compiler/frontends/kernel_file/kernel_files.hpp"
#include "compiler/frontends/onnx/import_options.hpp"
#include "compiler/ir/plan/caller_view.hpp"

namespace ingot {

class ImportLog;

struct ImportedModel {
  Graph graph;
  CallerView view;
};

/// The model in `path` as a graph of primitives, with every value's type inferred.
ImportedModel import_model(const std::string& path, const ImportOptions& options, const KernelFiles& kernels,
                           ImportLog* log = nullptr);

}  // namespace ingot
