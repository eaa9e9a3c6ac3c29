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

Plan read_runnable_plan(const std::string& path, const IngotModelOptions& options) {
  Plan plan = read_plan(path);
  if (plan.target.arch != host_arch) {
    fail(INGOT_UNSUPPORTED_MACHINE, path, " was compiled for ", plan.target.arch, ", and this machine is ",
         host_arch, "; compile it here, or with -mtriple=", host_arch, "-linux-gnu in --target");
  }
  require_features(plan.target.features, path);
  require_device(plan.target, options, path);
  return plan;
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
    : plan_(read_runnable_plan(paths.graph, options)),
      library_(paths, checksums_to_check(plan_, options)),
      inputs_(plan_, BufferKind::input),
      outputs_(plan_, BufferKind::output),
      metadata_(plan_.interface.metadata),
      draw_counts_(plan_.draw_count) {
  const IngotLibrary& table = library();
  if (table.graph_hash != plan_.hash || table.kernel_count != plan_.kernels.size() ||
      table.weight_bytes < plan_.weight_bytes) {
    fail(
        INGOT_INVALID_ARTIFACT, paths.graph, " and ", paths.library,
        " do not match: they come from different compiles, or the graph was edited; compile the model again");
  }
  if (table.cpu_features != nullptr) require_features(split_at_commas(table.cpu_features), paths.library);
  const std::span weights(static_cast<const std::byte*>(table.weights), plan_.weight_bytes);
  if (const Checksums* checksums = checksums_to_check(plan_, options);
      checksums != nullptr && !weights_check->matches(weights, *checksums)) {
    fail(INGOT_INVALID_ARTIFACT, paths.library,
         " is damaged: its weights have the wrong checksum; copy or compile the model again");
  }
  weights_check.reset();
  try {
    if (plan_.target.has_gpu()) gpu_.emplace(plan_, table, options);
  } catch (const Failure& failure) {
    fail(failure.status(), "cannot load ", paths.graph, " for ", plan_.target.kind, ": ", failure.what());
  }
  try {
    if (!plan_.externals.empty()) externals_.emplace(plan_, table, options, gpu_ ? &gpu_->device() : nullptr);
  } catch (const Failure& failure) {
    fail(failure.status(), "cannot load ", paths.graph, ": ", failure.what());
  }
}

}  // namespace ingot::runtime
