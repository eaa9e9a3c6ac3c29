// The compiler's entry point. It throws Error for what it refuses, and Bug for its own faults.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/driver/explain/explanation.hpp"
#include "compiler/driver/optimizations.hpp"
#include "compiler/emit/formats.hpp"
#include "compiler/frontends/onnx/importer.hpp"
#include "compiler/frontends/onnx/model_file.hpp"
#include "compiler/passes/pass.hpp"
#include "compiler/schedule/tuning.hpp"

namespace ingot {

struct CompileOptions {
  std::string target = "llvm";
  OutputFormat format = output_formats.front();
  Optimizations optimizations;
  bool prefers_size = false;  ///< of code and weights, to speed
  bool is_checked = false;    ///< see docs/reference/safety.md
  bool widens_sums = true;    ///< whether -O0 keeps float32 sums in float64
  WeightType weights = WeightType::as_given;
  Quantizer quantizer;
  ImportOptions import;
  std::vector<std::string> caches;  ///< INPUT=OUTPUT: see find_links
  std::vector<std::string> states;  ///< the same
  std::string padding_mask;         ///< see zero_padding
  std::vector<std::string> kernel_files;
  std::vector<std::string> link_files;   ///< object files and archives with external functions
  std::set<std::string> dump_code;       ///< any of "graph", "loop", "ll" and "asm"
  std::set<std::string> print_ir_after;  ///< from printable_stages()
  std::function<void(const std::string& pass, const std::string& ir)> print_ir;
  std::vector<std::string> explained_nodes;
  Tuning tuning;
  bool is_transient = false;  ///< the pair is about to be thrown away, and need not reach the disk
};

struct CompileReport {
  struct StageTime {
    std::string stage;
    double seconds = 0;
  };

  /// What a standalone model needs, beside the caller's tensors and the C library.
  struct Footprint {
    int64_t flash_bytes = 0;  ///< code, constants and weights
    int64_t code_bytes = 0;
    int64_t stack_bytes = 0;
    int64_t static_bytes = 0;
    std::optional<int64_t> ram_bytes;  ///< those two and the arena, if that has a fixed size
  };

  std::vector<std::string> files;  ///< all that were written
  std::vector<StageTime> times;
  size_t kernels = 0;
  size_t kernel_calls = 0;
  int64_t arena_bytes = 0;
  int64_t weight_bytes = 0;
  std::optional<Footprint> footprint;
  bool rounds_activations = false;  ///< to int8, where the model allows that
  std::vector<Explanation> explanations;
  TuningReport tuning;
};

struct Destinations {
  std::vector<Destination> files;            ///< of the output format
  std::map<std::string, Destination> dumps;  ///< by kind
};

/// The format that --emit names, or the usual one if `emit` is empty.
OutputFormat output_format(const std::string& emit, const std::string& target);

/// Claims the format's files, such as `prefix`.so and `prefix`.json, and those of the dumps that the target
/// has.
Destinations claim_destinations(OutputFiles& outputs, const std::string& prefix,
                                const CompileOptions& options);

/// Each file becomes an entry. A failure leaves an earlier pair as it was.
CompileReport compile(const std::vector<std::string>& model_paths, const Destinations& destinations,
                      const CompileOptions& options);

/// The same, for one file and a prefix in a folder of the caller's own.
CompileReport compile(const std::string& model_path, const std::string& prefix,
                      const CompileOptions& options);

// For a caller that builds one model in several ways.
ImportedModel import_for(const std::string& model_path, const CompileOptions& options);
CompileReport compile(ImportedModel model, const std::string& prefix, const CompileOptions& options);
/// One of its versions, as `options.quantizer` would get it.
Graph graph_to_quantize(Graph graph, const CompileOptions& options);

/// The target, or each CPU of a fleet.
std::vector<Target> targets_of(const CompileOptions& options);

/// What tuning records call the target, or each CPU of a fleet.
std::vector<std::string> target_keys(const CompileOptions& options);

}  // namespace ingot
