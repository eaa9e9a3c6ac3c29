#include "compiler/calibrate/measuring/workbench.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "compiler/codegen/machine.hpp"
#include "compiler/support/digest.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot::calibrate {
namespace {

constexpr size_t fewest_samples = 4;
constexpr int fast_level = 2;  // below it, running the samples would take hours

bool can_run(const Target& host, const Target& target) {
  return !target.gpu && target.triple == host.triple &&
         std::ranges::all_of(target.features, [&](const std::string& feature) { return host.has(feature); });
}

void require_enough(size_t count, const std::string& source, std::string_view kind) {
  if (count >= fewest_samples) return;
  throw Error(fmt::format("{} has {}, but calibration needs at least {}", source, counted(count, kind),
                          fewest_samples),
              "save the inputs of each call in a file of its own; 64 are plenty");
}

void refuse_nan(const NamedValue& input) {
  for (const Tensor& tensor : input.tensors) {
    for (int64_t i = 0; i < tensor.size() && is_real(tensor.dtype()); ++i) {
      if (std::isnan(tensor.real_at(i)))
        refuse("input {} holds a NaN, at element {}", in_quotes(input.name), i);
    }
  }
}

uint64_t digest_of(const Tensor& tensor, uint64_t seed) {
  seed = ingot::digest_of(std::as_bytes(std::span(tensor.shape())), seed);
  if (tensor.dtype() != DType::string) return ingot::digest_of(tensor.bytes(), seed);
  for (const std::string& text : tensor.elements<std::string>())
    seed = ingot::digest_of(std::as_bytes(std::span(text)), seed);
  return seed;
}

std::vector<std::vector<int64_t>> shapes_of(std::span<const NamedValue> inputs) {
  std::vector<std::vector<int64_t>> shapes;
  for (const NamedValue& input : inputs) {
    for (const Tensor& tensor : input.tensors) shapes.push_back(tensor.shape());
  }
  return shapes;
}

std::string context_of(const std::string& sample) { return "the sample " + sample; }

}  // namespace

void run_on(LoadedBuild& build, const std::string& sample) {
  with_context(context_of(sample), [&] {
    build.feed(sample);
    build.run();
  });
}

Workbench::Workbench(const std::string& model_path, const CompileOptions& options, Loader load,
                     const std::vector<std::string>& samples, const std::string& source)
    : options_(options), load_(std::move(load)) {
  require_enough(samples.size(), source, "sample");
  const Target host = parse_targets("llvm").front();
  const std::vector<Target> targets = targets_of(options);
  if (!can_run(host, targets.front()) || options.optimizations.level < fast_level) {
    runs_target_ = false;
    options_.target = "llvm";
    options_.optimizations.level = std::max(options.optimizations.level, fast_level);
    options_.tuning.clear();
    // The same passes leave the same weights.
    for (const Pass& pass : graph_passes()) {
      if (!pass.serves(targets[leader_of(targets)])) options_.optimizations.disabled.emplace(pass.name);
    }
  }
  is_target_ = runs_target_ &&
               std::ranges::any_of(targets, [&](const Target& target) { return can_run(target, host); });
  options_.dump_code.clear();
  options_.print_ir_after.clear();
  options_.explained_nodes.clear();
  options_.is_transient = true;

  model_ = import_for(model_path, options_);
  options_.format = output_formats.front();

  if (model_.versions.size() > 1 && model_.view.defaults.empty()) take_samples_with_one_version(samples);
  if (samples_.empty()) take_samples(samples);
  require_enough(samples_.size(), source, "different sample");
}

/// Each build takes less than half the time without the general version, which few samples need.
void Workbench::take_samples_with_one_version(const std::vector<std::string>& samples) {
  Graph general = std::move(model_.versions.back());
  model_.versions.pop_back();
  take_samples(samples);
  try {
    std::set<std::vector<std::vector<int64_t>>> tried;
    for (const std::string& sample : samples_) {
      if (tried.insert(shapes_of(float_->loaded->feed(sample))).second) float_->loaded->run();
    }
  } catch (const Error&) {
    model_.versions.push_back(std::move(general));
    samples_.clear();
  }
}

/// In the order of their digests, which is as good as random, and does not depend on the files' names.
void Workbench::take_samples(const std::vector<std::string>& samples) {
  float_ = build({}, WeightType::as_given);
  std::map<uint64_t, std::string> distinct;
  for (const std::string& sample : samples) {
    uint64_t digest = 0;
    with_context(context_of(sample), [&] {
      for (const NamedValue& input : float_->loaded->feed(sample)) {
        refuse_nan(input);
        for (const Tensor& tensor : input.tensors) digest = digest_of(tensor, digest);
      }
    });
    distinct.emplace(digest, sample);
  }
  for (const auto& [digest, sample] : distinct) samples_.push_back(sample);
}

std::span<const std::string> Workbench::held_out() const {
  return std::span(samples_).first(std::max<size_t>(samples_.size() / 4, 2));
}

std::unique_ptr<Build> Workbench::compiled(const CompileOptions& options) const {
  auto build = std::make_unique<Build>();
  build->report = compile(model_, build->prefix(), options);
  return build;
}

std::unique_ptr<Build> Workbench::build(Quantizer quantizer, WeightType other_weights) const {
  CompileOptions options = options_;
  options.quantizer = std::move(quantizer);
  options.weights = other_weights;
  std::unique_ptr<Build> build = compiled(options);
  build->loaded = load_(build->prefix(), {});
  return build;
}

std::unique_ptr<Build> Workbench::build_probe(Quantizer instrument) const {
  CompileOptions options = options_;
  options.quantizer = std::move(instrument);
  options.weights = WeightType::as_given;
  options.padding_mask.clear();
  options.optimizations.disabled.emplace("skip-padding");
  return compiled(options);
}

std::unique_ptr<LoadedBuild> Workbench::load(const Build& build, IngotNamedFunction function) const {
  return load_(build.prefix(), {&function, 1});
}

std::vector<OutputError> Workbench::errors(const Build& build) const {
  OutputErrors errors;
  for (const std::string& sample : held_out()) {
    run_on(*float_->loaded, sample);
    run_on(*build.loaded, sample);
    errors.add(build.loaded->outputs(), float_->loaded->outputs());
  }
  return errors.all();
}

std::optional<double> Workbench::speedup(const Build& build) const {
  if (!is_target_) return std::nullopt;
  constexpr size_t most_samples = 4;
  constexpr int turns = 3;
  constexpr double turn_seconds = 0.002;
  const std::array builds{float_->loaded.get(), build.loaded.get()};
  std::array<double, 2> totals{};
  for (const std::string& sample : held_out().first(std::min(held_out().size(), most_samples))) {
    std::array least{HUGE_VAL, HUGE_VAL};
    for (LoadedBuild* one : builds) one->feed(sample);
    for (int turn = 0; turn < 2 * turns; ++turn) {
      // The first run of a turn only fills the caches.
      for (double spent = std::min(builds[turn % 2]->run(), turn_seconds / 2); spent < turn_seconds;) {
        const double seconds = builds[turn % 2]->run();
        least[turn % 2] = std::min(least[turn % 2], seconds);
        spent += std::max(seconds, 1e-6);
      }
    }
    totals = {totals[0] + least[0], totals[1] + least[1]};
  }
  return totals[0] / totals[1];
}

}  // namespace ingot::calibrate
