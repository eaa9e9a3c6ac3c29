// The calls that tune times a model on.
#include <algorithm>
#include <deque>

#include "cli/running/timing.hpp"
#include "cli/tensors/compare.hpp"
#include "cli/tensors/values.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

/// Floats may be summed in another order, and so are held together as a whole.
std::string difference(const Tensor& actual, const Tensor& expected) {
  if (!is_float(expected.dtype())) return compare(actual, expected, {}).difference;
  const double error = relative_error(actual, expected);
  return error <= usual_tolerance(expected.dtype()) ? "" : fmt::format("a relative error of {:.1e}", error);
}

class TypicalCalls final : public tune::LoadedPair {
 public:
  TypicalCalls(const std::vector<RunnerFlags>& calls, const std::string& prefix) {
    for (RunnerFlags flags : calls) {
      flags.pair = prefix;
      Runner& runner = runners_.emplace_back(flags);
      runner.run();
      std::ranges::move(runner.output_values(), std::back_inserter(results_));
      runner.keep_tensors_on_device();
    }
  }

  double run() override {
    double seconds = 0;
    for (Runner& runner : runners_) seconds += runner.run();
    return seconds;
  }

  std::vector<double> profile(size_t runs) override {
    std::vector<double> seconds;
    for (Runner& runner : runners_) {
      const std::vector<IngotCallProfile> calls = runner.profile(runs);
      seconds.resize(calls.size());
      for (size_t call = 0; call < calls.size(); ++call)
        seconds[call] += static_cast<double>(calls[call].nanoseconds) / 1e9 / static_cast<double>(runs);
    }
    return seconds;
  }

  [[nodiscard]] std::string difference_from(const LoadedPair& other) const override {
    const auto differs = [](const std::string& name, const std::string& how) {
      return fmt::format("output {} differs: {}", in_quotes(name), how);
    };
    const std::vector<NamedValue>& others = dynamic_cast<const TypicalCalls&>(other).results_;
    if (const auto mismatch = first_length_mismatch(results_, others)) {
      return differs(mismatch->name, mismatch->comparison.difference);
    }
    const std::vector<NamedTensor> expected = spelled(others);
    for (size_t position = 0; const auto& [name, actual] : spelled(results_)) {
      if (const std::string text = difference(actual, expected[position++].tensor); !text.empty())
        return differs(name, text);
    }
    return {};
  }

  [[nodiscard]] std::string workload() const override {
    const auto shapes = [](const Runner& runner) {
      return join(runner.inputs(), " ", [](const NamedTensor& input) {
        return input.name + ":" + list_text(input.tensor.shape());
      });
    };
    const Runner& first = runners_.front();
    return first.processor_text() + (first.inputs().empty() ? "" : "; " + join(runners_, "; ", shapes));
  }

 private:
  std::deque<Runner> runners_;
  std::vector<NamedValue> results_;  ///< they last until the next run
};

}  // namespace

tune::Loader typical_calls(RunnerFlags common, const std::vector<std::string>& input_files,
                           const std::vector<std::string>& typical_shapes) {
  common.seed = 0;
  common.fill_mode = "random";
  common.shapes.defaults.guesses_the_rest = true;
  std::vector<RunnerFlags> calls;
  for (const std::string& file : input_files) calls.emplace_back(common).inputs = {file};
  if (!input_files.empty()) common.table = {};
  for (const std::string& shapes : typical_shapes) {
    calls.emplace_back(common).shapes.input_shapes = {shapes};
    // A mistake in them is one of usage, and found before the compile.
    parse_shape_flags(calls.back().shapes);
  }
  if (calls.empty()) calls.push_back(common);
  return [calls](const std::string& prefix) {
    try {
      return std::make_unique<TypicalCalls>(calls, prefix);
    } catch (const RuntimeError& error) {
      if (error.status() == INGOT_INTERNAL_ERROR) throw;
      const bool is_about_machine = error.status() == INGOT_UNSUPPORTED_MACHINE;
      std::string cause = error.what();
      const std::string path = prefix + ".json";  // a temporary one, which would mean nothing to the user
      if (const size_t at = cause.find(path); at != std::string::npos)
        cause.replace(at, path.size(), "its pair");
      throw Error("cannot run the model: " + cause,
                  is_about_machine ? "tune on the machine that the model is for"
                                   : "give it typical inputs with --inputs or --typical-shapes");
    }
  };
}

}  // namespace ingot::cli
