// All that a compile does besides compiling: it times its stages, prints and dumps their results, explains
// nodes, and sums up.
#pragma once

#include <optional>

#include "compiler/codegen/objects.hpp"
#include "compiler/driver/explain/decisions.hpp"
#include "compiler/driver/pipeline.hpp"
#include "compiler/plan/variants.hpp"
#include "compiler/support/stopwatch.hpp"

namespace ingot {

class CompileLog {
 public:
  /// Reports and explanations are of the target number `leader`.
  CompileLog(const CompileOptions& options, const Destinations& destinations, size_t leader);

  /// One that shows and reports nothing.
  [[nodiscard]] CompileLog muted() const;

  /// Also ends the stage before.
  void begin(std::string_view stage);
  [[nodiscard]] const std::string& stage() const { return stage_; }

  /// Each ends the stage, and shows its result if the options ask for that.
  void after(const Graph& graph);
  void after(const Graph& graph, const Fusion& fusion);
  void after(const Module& module);
  void after(const Module& module, const Objects& objects);
  void after_passes(const Graph& graph);
  void after_kernels(const Graph& graph, const Fusion& fusion, const std::vector<Variant>& variants);

  CompileReport finish(const TuningReport& tuning);

  Decisions decisions;

 private:
  using Text = std::function<std::string()>;

  void end();
  void print(std::string_view stage, const Text& text);
  void dump(const std::string& kind, const Text& text);

  const CompileOptions& options_;
  const Destinations& destinations_;
  size_t leader_;
  std::string stage_;
  std::optional<Stopwatch> running_;
  std::string graphs_text_;  ///< of the entries so far
  CompileReport report_;
};

}  // namespace ingot
