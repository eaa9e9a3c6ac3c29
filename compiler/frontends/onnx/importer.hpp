#pragma once

#include <string>

#include "compiler/frontends/kernel_file/kernel_files.hpp"
#include "compiler/frontends/onnx/import_options.hpp"

namespace ingot {

class ImportLog;

/// The model in `path` as a graph of primitives, with every value's type inferred.
Graph import_model(const std::string& path, const ImportOptions& options, const KernelFiles& kernels,
                   ImportLog* log = nullptr);

}  // namespace ingot
