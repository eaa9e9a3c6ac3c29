// Operators that users define in kernel files (docs/guide/custom-operators.md).
#pragma once

#include <map>

#include "compiler/frontends/kernel_file/signature.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

struct CustomOptions {
  Target target;
  bool follows_schedules = true;
};

/// An operator is kept as text, and read anew for each node with that node's ranks, sizes, types and
/// attributes.
class KernelFiles {
 public:
  explicit KernelFiles(CustomOptions options = {}) : options_(std::move(options)) {}

  /// Tries each operator of the file on made-up inputs, so that most mistakes show even if no model uses it.
  void add(Source source);

  /// `name` is "com.acme.Warp".
  [[nodiscard]] bool defines(const std::string& name) const { return operators_.contains(name); }
  [[nodiscard]] Values apply(const std::string& name, Builder& graph, const CustomNode& node) const;

 private:
  CustomOptions options_;
  std::map<std::string, Tokens> operators_;  ///< each a cursor at its name
};

KernelFiles read_kernel_files(const std::vector<std::string>& paths, CustomOptions options = {});

}  // namespace ingot
