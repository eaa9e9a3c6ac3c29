#include "runtime/exec/ports/caches.hpp"

#include "runtime/os/failure.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {
namespace {

bool is_left_out(const DLTensor& tensor) { return tensor.data == nullptr && tensor.ndim == 0; }

/// A view of the cache may stand for its first entries.
void require_start_of(const DLTensor& kept, const DLTensor& view, const Port& input, size_t length_axis) {
  bool fits = view.ndim == kept.ndim && view.shape != nullptr;
  for (size_t axis = 0; fits && axis < input.shape.size(); ++axis) {
    fits = axis == length_axis ? view.shape[axis] <= kept.shape[axis] : view.shape[axis] == kept.shape[axis];
  }
  if (fits) return;
  fail(INGOT_INVALID_ARGUMENT, "input \"", input.name, "\" points to the Context's cache of shape [",
       join(std::span(kept.shape, input.shape.size()), ", "), "], but is not its start");
}

}  // namespace

Caches::Caches(const Plan& plan, Frame& frame, Heap& heap, GpuExecutor* gpu)
    : plan_(plan), gpu_(gpu), slabs_(heap, plan.caches.size()), uses_(plan.caches.size()) {
  caches_.reserve(plan.caches.size());
  for (const CachePlan& cache : plan.caches) caches_.emplace_back(plan, cache, frame, slabs_, gpu);
}

std::span<const DLTensor> Caches::complete_inputs(std::span<const DLTensor> inputs) {
  if (caches_.empty()) return inputs;
  inputs_.assign(inputs.begin(), inputs.end());
  for (size_t i = 0; i < caches_.size(); ++i) {
    Cache& cache = caches_[i];
    DLTensor& input = inputs_[plan_.caches[i].input];
    uses_[i].continues = is_left_out(input) || cache.is_viewed_by(input);
    if (is_left_out(input)) {
      input = cache.as_input(inputs);
    } else if (uses_[i].continues) {
      require_start_of(cache.as_input(inputs), input, cache.input(), plan_.caches[i].axis);
    }
  }
  return inputs_;
}

void Caches::claim_outputs(std::span<DLTensor> outputs) {
  for (size_t i = 0; i < caches_.size(); ++i) {
    const Cache& cache = caches_[i];
    const DLTensor& input = inputs_[plan_.caches[i].input];
    DLTensor& output = outputs[plan_.caches[i].output];
    // The caller may hand back what a run gave it. Its memory can move now, so leave no pointer to it.
    if (cache.has_lent(output)) output.data = nullptr;
    Use& use = uses_[i];
    use.is_kept =
        output.data == nullptr && (gpu_ == nullptr || names_gpu(output.device, gpu_->device().id()));
    use.is_shared =
        output.data != nullptr && output.data == input.data && output.byte_offset == input.byte_offset;
    if (!use.continues || use.is_kept) continue;
    fail(INGOT_INVALID_ARGUMENT, "input \"", cache.input().name,
         "\" continues the Context's cache, so output \"", cache.output().name,
         "\" must be left to the Context", gpu_ != nullptr ? ", with the GPU as its device" : "");
  }
}

void Caches::refuse_overlaps(const Extents& tensors) const {
  for (const Cache& cache : caches_) {
    for (const MemoryRange& memory : cache.memory()) {
      if (const Extent* stray = tensors.find_within(memory)) {
        fail(INGOT_INVALID_ARGUMENT, stray->role(), " \"", stray->port->name,
             "\" points into the Context's cache \"", cache.output().name, "\"");
      }
    }
  }
}

void Caches::extend(size_t cache) {
  if (uses_[cache].continues) {
    caches_[cache].extend_kept();
  } else if (uses_[cache].is_kept) {
    caches_[cache].extend_given();
  } else {
    caches_[cache].extend_output();
  }
}

void Caches::publish(std::span<DLTensor> outputs) {
  for (size_t i = 0; i < caches_.size(); ++i) {
    if (uses_[i].is_kept) {
      outputs[plan_.caches[i].output] = caches_[i].commit();
    } else {
      caches_[i].truncate(0);
    }
  }
}

void Caches::release_standby() {
  for (Cache& cache : caches_) cache.release_standby();
}

void Caches::truncate(int64_t length) {
  if (caches_.empty()) fail(INGOT_INVALID_ARGUMENT, "the model has no cache; compile it with --cache");
  for (const Cache& cache : caches_) {
    const bool is_fixed = cache.has_fixed_length() && length != 0 && length != cache.length();
    if (length >= 0 && length <= cache.length() && !is_fixed) continue;
    fail(INGOT_INVALID_ARGUMENT, "cannot cut the cache \"", cache.output().name, "\" to ", length,
         " entries: it has ", cache.length(), is_fixed ? ", a fixed number, and can only be emptied" : "");
  }
  for (Cache& cache : caches_) cache.truncate(length);
}

}  // namespace ingot::runtime
