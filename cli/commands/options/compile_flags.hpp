// What compile, verify and tune share: the flags that decide what is compiled.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/running/shape_flags.hpp"
#include "compiler/driver/pipeline.hpp"

namespace ingot::cli {

struct CompileFlags {
  std::string config;  ///< the file that filled in the flags that were not typed
  std::string target = "llvm";
  int opt_level = 3;
  std::string optimize = "speed";
  std::string weights;
  std::string bind;
  std::vector<std::string> only_outputs;
  std::vector<std::string> separate_dims;
  std::string padding_mask;
  std::vector<std::string> overridable;
  std::vector<std::string> caches;
  std::vector<std::string> states;
  std::vector<std::string> kernels;
  std::vector<std::string> link;
  std::vector<std::string> tuning_records;
  bool checked = false;
  std::vector<std::string> disabled_passes;
};

/// By the names that --weights takes.
const std::map<std::string, WeightType>& weight_types();

CompileOptions compile_options(const std::string& model, const CompileFlags& flags, const ShapeFlags& shapes);

/// The models, their external data, and the files that the flags name.
std::vector<std::string> files_read(const std::vector<std::string>& models, const CompileFlags& flags);

extern const FileKind depfile_kind;
/// For --depfile: those files as a rule for Make and Ninja. Refuses a path that cannot be written so that
/// build tools read it as the name of a file.
std::string depfile_text(const std::vector<Destination>& written, const std::vector<std::string>& files);

}  // namespace ingot::cli
