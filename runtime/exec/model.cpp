#include "runtime/exec/model.hpp"

#include <algorithm>

#include "runtime/os/failure.hpp"
#include "runtime/os/features.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {
namespace {

void require_features(const std::vector<std::string>& needed, const std::string& path) {
  const std::vector<std::string_view>& present = host_features();
  std::vector<std::string_view> missing;
  for (const std::string& feature : needed) {
    if (std::ranges::find(present, feature) == present.end()) missing.emplace_back(feature);
  }
  if (missing.empty()) return;
  fail(INGOT_UNSUPPORTED_MACHINE, path, " needs CPU features that this machine lacks: ", join(missing, ", "),
       " (this machine has ", join(present, ", "), "); compile it here, or with an older -mcpu in --target");
}

std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> items;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    items.emplace_back(item);
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return items;
}

void require_device(const TargetPlan& target, const IngotModelOptions& options, const std::string& path) {
  const bool follows_artifact = static_cast<int>(options.device.device_type) == 0;
  if (!follows_artifact && options.device.device_type != target.device_type) {
    fail(INGOT_UNSUPPORTED_MACHINE, path, " was compiled for ", target.has_gpu() ? target.kind : "the CPU",
         " and cannot run on ", device_name(options.device), "; compile it with another --target");
  }
  if (options.device_context != nullptr && !target.has_gpu()) {
    fail(INGOT_INVALID_ARGUMENT, "a model that runs on the CPU takes no device_context");
  }
}

std::vector<Plan> read_runnable_plans(const std::string& path, const IngotModelOptions& options) {
  std::vector<Plan> plans = read_plans(path);
  const Plan& plan = plans.front();
  if (plan.target.arch != host_arch) {
    fail(INGOT_UNSUPPORTED_MACHINE, path, " was compiled for ", plan.target.arch, ", and this machine is ",
         host_arch, "; compile it here, or with -mtriple=", host_arch, "-linux-gnu in --target");
  }
  require_features(plan.target.features, path);
  require_device(plan.target, options, path);
  return plans;
}

const Checksums* checksums_to_check(const Plan& plan, const IngotModelOptions& options) {
  return plan.checksums && options.skip_checksums == 0 ? &*plan.checksums : nullptr;
}

std::unique_ptr<WeightsCheck> start_weights_check(const std::string& library,
                                                  const IngotModelOptions& options) {
  auto check = std::make_unique<WeightsCheck>();
  if (options.skip_checksums == 0) check->start(library);
  return check;
}

}  // namespace

Model::Model(const PairPaths& paths, const IngotModelOptions& options)
    : Model(paths, options, start_weights_check(paths.library, options)) {}

Model::Model(const PairPaths& paths, const IngotModelOptions& options,
             std::unique_ptr<WeightsCheck> weights_check)
    : plans_(read_runnable_plans(paths.graph, options)),
      library_(paths, checksums_to_check(plans_.front(), options)) {
  const Plan& plan = plans_.front();
  const IngotLibrary& table = library_.table();
  if (table.graph_hash != plan.hash || table.kernel_count != plan.kernels.size() ||
      table.weight_bytes < plan.weight_bytes) {
    fail(
        INGOT_INVALID_ARTIFACT, paths.graph, " and ", paths.library,
        " do not match: they come from different compiles, or the graph was edited; compile the model again");
  }
  if (table.cpu_features != nullptr) require_features(split_at_commas(table.cpu_features), paths.library);
  const std::span weights(static_cast<const std::byte*>(table.weights), plan.weight_bytes);
  if (const Checksums* checksums = checksums_to_check(plan, options);
      checksums != nullptr && !weights_check->matches(weights, *checksums)) {
    fail(INGOT_INVALID_ARTIFACT, paths.library,
         " is damaged: its weights have the wrong checksum; copy or compile the model again");
  }
  weights_check.reset();
  try {
    if (plan.target.has_gpu()) gpu_.emplace(plans_, table, options);
  } catch (const Failure& failure) {
    fail(failure.status(), "cannot load ", paths.graph, " for ", plan.target.kind, ": ", failure.what());
  }
  try {
    for (const Plan& entry : plans_)
      entries_.emplace_back(entry, table, gpu_ ? &gpu_->device() : nullptr, options);
  } catch (const Failure& failure) {
    fail(failure.status(), "cannot load ", paths.graph, ": ", failure.what());
  }
  for (const StatePlan& state : states()) {
    state_infos_.push_back({state.name.c_str(), state.dtype, static_cast<int32_t>(state.shape.size()),
                            state.shape.data(), state.axis ? static_cast<int32_t>(*state.axis) : -1});
  }
}

}  // namespace ingot::runtime
