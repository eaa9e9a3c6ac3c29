#include "cli/running/sample_runner.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <ingot/ingot.hpp>
#include <memory>

#include "cli/running/inputs.hpp"
#include "cli/running/lent_value.hpp"
#include "cli/tensors/tensor_file.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/stopwatch.hpp"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

auto refusing_failures(const auto& action) try { return action(); } catch (const RuntimeError& error) {
  throw Error(error.what());
}

class SampleRunner : public calibrate::LoadedBuild {
 public:
  SampleRunner(const std::string& prefix, std::span<const IngotNamedFunction> functions,
               const WorkerPool& pool)
      : model_(prefix + ".json", {.functions = functions, .skip_checksums = true}),
        context_(model_, {.worker_pool = &pool}),
        output_views_(model_.output_count()) {}

  std::span<const NamedValue> feed(const std::string& sample) override {
    lent_inputs_.clear();
    input_views_.clear();
    inputs_ = read_inputs(model_, {&sample, 1}, {.leaves_out_caches = true});
    for (const NamedValue& input : inputs_) input_views_.push_back(lent_inputs_.emplace_back(input).view());
    return inputs_;
  }

  double run() override {
    return refusing_failures([&] {
      context_.seed(0);
      context_.reset_states();
      const Stopwatch stopwatch;
      context_.run(input_views_, output_views_);
      return stopwatch.seconds();
    });
  }

  [[nodiscard]] std::vector<NamedValue> outputs() const override {
    std::vector<NamedValue> values;
    for (size_t i = 0; i < output_views_.size(); ++i) {
      const IngotTensorInfo& output = model_.output(i);
      if (output.bound_to == nullptr || output.is_state != 0)
        values.push_back(as_value(output.name, output_views_[i]));
    }
    return values;
  }

 private:
  Model model_;
  Context context_;
  std::vector<NamedValue> inputs_;
  std::deque<LentValue> lent_inputs_;
  std::vector<DLTensor> input_views_;
  std::vector<DLTensor> output_views_;
};

std::vector<std::string> tensor_files_in(const std::string& folder) {
  std::error_code error;
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const bool is_hidden = entry.path().filename().native().starts_with('.');
    if (!is_hidden && is_named_as_tensors(entry.path())) files.push_back(entry.path());
  }
  if (error) refuse("cannot read {}: {}", folder, error.message());
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<std::string> sample_files(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) refuse("cannot read {}: {}", path, error.message());
    if (fs::is_directory(status)) {
      const std::vector<std::string> inside = tensor_files_in(path);
      if (inside.empty()) refuse("the folder {} has no samples: no .npz, .npy, .pb, .csv or .tsv file", path);
      files.insert(files.end(), inside.begin(), inside.end());
    } else if (fs::is_regular_file(status)) {
      files.push_back(path);
    } else {
      refuse("cannot calibrate with {}: it is read several times, and so must be a regular file", path);
    }
  }
  return files;
}

calibrate::Loader sample_loader() {
  return [pool = std::make_shared<WorkerPool>()](const std::string& prefix,
                                                 std::span<const IngotNamedFunction> functions) {
    return with_context("cannot run the model to calibrate it", [&] {
      return refusing_failures([&] { return std::make_unique<SampleRunner>(prefix, functions, *pool); });
    });
  };
}

}  // namespace ingot::cli
