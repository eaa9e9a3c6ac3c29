#include "runtime/exec/states/states.hpp"

#include <algorithm>
#include <utility>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

bool is_cache(const State& state) { return state.plan().axis.has_value(); }

std::string shape_text(std::span<const int64_t> shape) {
  std::vector<std::string> sizes;
  for (const int64_t size : shape) sizes.push_back(size < 0 ? "?" : concat(size));
  return concat("[", join(sizes, ", "), "]");
}

[[noreturn]] void refuse_without_cache() {
  fail(INGOT_INVALID_ARGUMENT, "the model has no cache; compile it with --cache");
}

void require_positions(const State& state, int32_t axis, std::span<const int64_t> positions) {
  const StatePlan& plan = state.plan();
  const auto refuse = [&](const auto&... reason) {
    fail(INGOT_INVALID_ARGUMENT, "cannot reorder \"", plan.name, "\" along axis ", axis, ": ", reason...);
  };
  if (axis < 0 || axis >= std::ssize(plan.shape)) refuse("it has rank ", plan.shape.size());
  if (plan.axis == axis) refuse("that is the axis along which it grows");
  if (positions.empty()) refuse("no position is given");
  if (plan.shape[axis] >= 0 && plan.shape[axis] != std::ssize(positions))
    refuse("its size is fixed at ", plan.shape[axis], ", and ", positions.size(), " positions are given");
  for (const int64_t position : positions) {
    if (!state.is_empty() && (position < 0 || position >= state.shape()[axis]))
      refuse("it has no position ", position, " in the shape ", shape_text(state.shape()));
  }
}

bool keeps_order(const State& state, int32_t axis, std::span<const int64_t> positions) {
  int64_t next = 0;
  return std::ranges::all_of(positions, [&](int64_t position) { return position == next++; }) &&
         next == state.shape()[axis];
}

}  // namespace

States::States(const Model& model, Heap& heap, GpuExecutor* gpu)
    : model_(model), gpu_(gpu), slabs_(heap, model.states().size()) {
  states_.reserve(model.states().size());
  for (const StatePlan& state : model.states()) states_.emplace_back(state, slabs_, gpu);
}

int64_t States::cache_length() const {
  const auto first = std::ranges::find_if(states_, is_cache);
  return first == states_.end() ? 0 : first->length();
}

void States::truncate_caches(int64_t length) {
  if (std::ranges::none_of(states_, is_cache)) refuse_without_cache();
  for (const State& cache : states_) {
    if (!is_cache(cache)) continue;
    const bool is_fixed = cache.length_of(cache.plan().shape) >= 0 && length != 0 && length != cache.length();
    if (length >= 0 && length <= cache.length() && !is_fixed) continue;
    fail(INGOT_INVALID_ARGUMENT, "cannot cut the cache \"", cache.plan().output, "\" to ", length,
         " entries: it has ", cache.length(), is_fixed ? ", a fixed number, and can only be emptied" : "");
  }
  for (State& state : states_) {
    if (is_cache(state)) state.truncate(length);
  }
}

void States::get(const char* name, DLTensor& tensor) {
  const size_t index = find(name);
  State& state = states_[index];
  const State::Shape shape = state.is_empty() ? state.plan().shape : state.shape();
  described_shape_.resize(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis)
    described_shape_[axis] = std::max<int64_t>(shape[axis], 0);
  if (tensor.data == nullptr) {
    tensor = {
        nullptr, {kDLCPU, 0}, static_cast<int>(shape.size()), state.plan().dtype, described_shape_.data()};
    return;
  }
  const TensorCheck given = check(index, tensor);
  if (!std::ranges::equal(given.shape(), described_shape_))
    given.refuse("shape " + shape_text(described_shape_), shape_text(given.shape()));
  if (state.is_empty()) {
    std::ranges::fill(given.memory(), std::byte{});
    return;
  }
  if (gpu_ != nullptr) gpu_->queue().resume();
  state.read(given.memory());
}

void States::set(const char* name, const DLTensor& tensor) {
  const size_t index = find(name);
  State& state = states_[index];
  const TensorCheck given = check(index, tensor);
  if (!state.plan().admits(given.shape()))
    given.refuse("shape " + shape_text(state.plan().shape), shape_text(given.shape()));
  const std::span<const std::byte> memory = given.memory();
  if (memory.empty()) return state.reset();
  const MemoryRange standby = state.standby_memory();
  const MemoryRange source(Address::of(memory.data()), memory.size());
  if (source.space == standby.space && source.first < standby.end && standby.first < source.end)
    given.refuse("memory of your own", "a value that the state no longer has");
  change([&](const State& other) { return &other == &state; },
         [&](State&) { state.stage_upload(given.shape(), memory); });
}

void States::reset(const char* name) {
  for (State& state : name != nullptr ? all().subspan(find(name), 1) : all()) state.reset();
}

void States::reorder(const char* name, int32_t axis, std::span<const int64_t> positions) {
  const State* named = name != nullptr ? &states_[find(name)] : nullptr;
  const auto is_chosen = [&](const State& state) {
    return named != nullptr ? &state == named : is_cache(state);
  };
  if (std::ranges::none_of(states_, is_chosen)) refuse_without_cache();
  for (const State& state : states_) {
    if (is_chosen(state)) require_positions(state, axis, positions);
  }
  change(
      [&](const State& state) {
        return is_chosen(state) && !state.is_empty() && !keeps_order(state, axis, positions);
      },
      [&](State& state) { state.stage_gather(axis, positions); });
}

void States::copy_from(const States& other) {
  if (&other.model_ != &model_)
    fail(INGOT_INVALID_ARGUMENT, "states can only be copied between Contexts of one Model");
  if (&other == this) return;
  const auto source_of = [&](const State& state) -> const State& {
    return other.states_[&state - states_.data()];
  };
  change([&](const State& state) { return !source_of(state).is_empty(); },
         [&](State& state) { state.stage_copy(source_of(state)); });
  for (State& state : states_) {
    if (source_of(state).is_empty()) state.reset();
  }
}

void States::release_standby() {
  for (State& state : states_) state.release_standby();
}

size_t States::find(const char* name) const {
  if (name == nullptr) fail(INGOT_INVALID_ARGUMENT, "the name of a state is null");
  const std::span plans = model_.states();
  const auto found = std::ranges::find(plans, name, &StatePlan::name);
  if (found != plans.end()) return found - plans.begin();
  std::vector<std::string> names;
  for (const StatePlan& plan : plans) names.push_back(concat("\"", plan.name, "\""));
  fail(INGOT_INVALID_ARGUMENT, "the model has no state \"", name, "\"; ",
       names.empty() ? "compile it with --state" : "its states are: ", join(names, ", "));
}

TensorCheck States::check(size_t state, const DLTensor& tensor) const {
  for (const Entry& entry : model_.entries()) {
    for (const Port& input : entry.plan().inputs) {
      if (input.state == state) return {"state", entry.plan(), input, tensor};
    }
  }
  fail(INGOT_INVALID_ARTIFACT, "no input reads a state");
}

void States::change(const auto& is_changed, const auto& stage) {
  if (gpu_ != nullptr) gpu_->queue().resume();
  for (State& state : states_) {
    if (is_changed(state)) stage(state);
  }
  if (gpu_ != nullptr) gpu_->queue().finish();
  for (State& state : states_) {
    if (is_changed(state)) state.commit();
  }
}

}  // namespace ingot::runtime
