// What run, bench and verify share: a loaded pair, with its inputs ready.
#pragma once

#include <deque>
#include <ingot/ingot.hpp>
#include <optional>
#include <string>
#include <vector>

#include "cli/running/lent_value.hpp"
#include "cli/running/shape_flags.hpp"
#include "cli/tensors/table/table_inputs.hpp"
#include "compiler/frontends/onnx/model_file.hpp"
#include "compiler/support/stopwatch.hpp"

namespace ingot::cli {

struct RunnerFlags {
  std::string pair;
  std::optional<std::string> entry;
  std::vector<std::string> inputs;
  TableFlags table;
  std::string fill_mode;
  ShapeFlags shapes;
  int threads = 0;
  std::string device;
  std::optional<uint64_t> seed;
  std::vector<std::string> libraries;
  bool skip_checksums = false;
};

/// Both halves of the pair, and the files that the other flags name.
std::vector<std::string> files_read(const RunnerFlags& flags);

/// As opposed to an ONNX file.
bool names_a_pair(const std::string& path);
/// Refuses the name of a file that --emit static or a target of WebAssembly writes.
void refuse_standalone(const std::string& path);

/// The position of the entry that --entry names. A lone entry does not know its file, and takes any name.
size_t choose_entry(const std::vector<std::string>& names, const std::optional<std::string>& entry);

class Runner {
 public:
  explicit Runner(const RunnerFlags& flags);

  /// On a GPU, later runs take their inputs from its memory and leave their outputs there, strings and
  /// sequences apart. Then outputs() is of no use.
  void keep_tensors_on_device();

  /// One call of the public API, and the wait for a GPU. Returns the seconds that it took.
  double run();

  /// Each kernel call of the graph, summed over `runs` more runs.
  std::vector<IngotCallProfile> profile(size_t runs);

  /// The same for one run whose tasks are cut for so many `threads`. This thread runs them all. Only the
  /// counts are of use: the times mean nothing, and the names are gone.
  [[nodiscard]] std::vector<IngotCallProfile> count_tasks(int threads) const;

  /// The tensors that a run is given, as cli/tensors/values.hpp spells them.
  [[nodiscard]] std::vector<NamedTensor> inputs() const;
  /// They borrow the memory of the last run, but for the states on a GPU.
  [[nodiscard]] std::vector<NamedValue> output_values() const;
  /// The same, spelled as tensors.
  [[nodiscard]] std::vector<NamedTensor> outputs() const;
  [[nodiscard]] std::vector<IngotTensorInfo> declared_outputs() const;

  [[nodiscard]] const std::string& pair() const { return pair_; }
  /// Its position in the pair.
  [[nodiscard]] size_t entry() const { return entry_; }
  /// From the path to a Context that is ready to run.
  [[nodiscard]] double load_seconds() const { return load_seconds_; }
  [[nodiscard]] int thread_count() const { return context_.thread_count(); }
  [[nodiscard]] bool is_on_gpu() const { return is_on_gpu_; }
  [[nodiscard]] std::string_view device_name() const { return model_.device_name(); }
  /// "2 threads", or the name of the GPU.
  [[nodiscard]] std::string processor_text() const;

 private:
  Runner(const RunnerFlags& flags, const ShapeChoices& shapes, Stopwatch loading);

  Model load(const RunnerFlags& flags);
  std::span<const DLTensor> next_inputs();

  std::string pair_;
  size_t entry_ = 0;
  Model model_;
  bool is_on_gpu_;
  std::vector<DeviceBuffer> device_inputs_;
  mutable Context context_;  ///< reading a state changes none
  double load_seconds_;
  std::vector<NamedValue> inputs_;
  std::deque<LentValue> lent_inputs_;
  std::vector<DLTensor> input_views_;
  std::vector<DLTensor> output_views_;
  bool has_run_ = false;
  std::vector<DLTensor> later_views_;  ///< the inputs without those of states, which the Context has by then
};

}  // namespace ingot::cli
