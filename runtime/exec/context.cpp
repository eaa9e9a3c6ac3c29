#include "runtime/exec/context.hpp"

#include <ingot/splitmix.hpp>
#include <utility>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

size_t checked_memory_limit(const Model& model, size_t limit) {
  if (limit != 0 && model.gpu() != nullptr) {
    fail(INGOT_INVALID_ARGUMENT, "a model that runs on a GPU takes no memory_limit");
  }
  return limit;
}

}  // namespace

Context::Context(std::shared_ptr<const Model> model, std::shared_ptr<WorkerPool> pool,
                 const IngotContextOptions& options)
    : model_(std::move(model)),
      heap_(checked_memory_limit(*model_, options.memory_limit), options.allocator),
      gpu_(model_->gpu() != nullptr ? std::make_unique<GpuExecutor>(model_->plans(), *model_->gpu())
                                    : nullptr),
      states_(*model_, heap_, gpu_.get()),
      workspace_(*model_, heap_, std::move(pool), options) {
  for (const Entry& entry : model_->entries())
    entries_.push_back(
        std::make_unique<EntryContext>(entry, heap_, workspace_, states_, gpu_.get(), options));
}

Context::~Context() {
  // Work in flight uses the memory that is about to be freed.
  try {
    wait();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody is left to tell
  }
}

void Context::wait() {
  if (!gpu_) return;
  gpu_->queue().resume();
  gpu_->wait();
}

void Context::seed(uint64_t seed) {
  // Each entry has a stream of its own.
  for (size_t index = 0; index < entries_.size(); ++index)
    entries_[index]->seed(index == 0 ? seed : splitmix::scrambled(seed + (index * splitmix::step)));
}

void Context::release_arena() {
  wait();
  workspace_.release();
  states_.release_standby();
  if (gpu_) gpu_->release_arena();
  for (const auto& entry : entries_) entry->release_memory();
}

void Context::prefault() {
  wait();
  workspace_.arena();
  heap_.prefault();
  model_->prefault();
}

}  // namespace ingot::runtime
