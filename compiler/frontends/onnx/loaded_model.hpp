// A model that is loaded and checked. It can be imported many times, on different assumptions.
#pragma once

#include <onnx/onnx_pb.h>

#include <optional>
#include <set>
#include <string>

#include "compiler/frontends/onnx/file/defaults.hpp"
#include "compiler/frontends/onnx/file/functions.hpp"
#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/frontends/onnx/graph/environment.hpp"
#include "compiler/frontends/onnx/graph/fork.hpp"
#include "compiler/frontends/onnx/graph/input_shapes.hpp"
#include "compiler/frontends/onnx/graph/zero_sizes.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"
#include "compiler/ir/plan/caller_view.hpp"

namespace ingot {

class ImportLog;

struct Assumptions {
  SizeHints hints;
  std::set<std::string> overridable;  ///< the other inputs that have a default always do
};

struct ImportedGraph {
  Graph graph;
  CallerView view;
};

class LoadedModel {
 public:
  LoadedModel(const std::string& path, const ImportOptions& options, const KernelFiles& kernels);

  [[nodiscard]] const NamedAxes& named_axes() const { return shapes_.named_axes(); }
  [[nodiscard]] const SmallDefaults& small_defaults() const { return small_defaults_; }

  [[nodiscard]] ImportedGraph import(const Assumptions& assumptions, ImportLog* log) const;

 private:
  struct Attempt {
    const InputShapes& shapes;
    const std::set<std::string>& overridable;
    ZeroSizes& zero_sizes;
    ImportLog* log = nullptr;
    std::optional<Corner> corner;
  };

  /// Gives the names of the inputs that --only-output has no use for.
  std::vector<std::string> check_and_prune();
  void infer_missing_ranks();

  Data import_body(const Body& body, const Attempt& attempt, Builder& graph, Environment& names,
                   CallerView& view) const;
  [[nodiscard]] ImportedGraph import_whole(const Attempt& attempt) const;
  [[nodiscard]] bool can_run_at(Corner corner, const Attempt& attempt) const;

  onnx::ModelProto model_;
  const ImportOptions& options_;
  const KernelFiles& kernels_;
  Opsets opsets_ = opsets_of(model_.opset_import());
  Invocation invocation_{opsets_};
  Functions functions_{model_};
  std::vector<std::string> unused_inputs_ = check_and_prune();
  InputShapes shapes_{model_.graph(), options_};
  SmallDefaults small_defaults_ = small_defaults_of(model_);
  TensorReader tensors_;
  std::vector<std::pair<std::string, Tensor>> weights_;
  mutable Strings strings_;  ///< all imports number them alike
};

}  // namespace ingot
