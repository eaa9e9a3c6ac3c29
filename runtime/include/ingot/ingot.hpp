// A header-only C++20 wrapper of ingot.h, which states the rules of ownership and threading.
//
//   const ingot::Model model("digits.json");
//   ingot::Context context(model);
//   const std::array<int64_t, 2> shape{1, 64};
//   const auto outputs = context.run({ingot::tensor_view(pixels.data(), shape)});
//   const std::span<const float> scores = ingot::tensor_elements<float>(outputs[0]);
#pragma once

#include <ingot/ingot.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#ifdef __NVCC__
// nvcc 13.0 crashes on the destructor call of an unnamed struct, which std::vector<DLTensor> makes.
template <>
constexpr void std::destroy_at(DLTensor* /*location*/) {}
#endif

namespace ingot::inline api_v1 {

class RuntimeError : public std::runtime_error {
 public:
  RuntimeError(IngotStatus status, const char* message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] IngotStatus status() const { return status_; }

 private:
  IngotStatus status_;
};

inline void throw_if_failed(IngotStatus status) {
  if (status != INGOT_OK) throw RuntimeError(status, ingot_last_error());
}

template <typename T>
  requires std::is_arithmetic_v<T>
constexpr DLDataType dl_type_of() {
  constexpr uint8_t bits = 8 * sizeof(T);
  if (std::is_same_v<std::remove_cv_t<T>, bool>) return {INGOT_DL_BOOL, bits, 1};
  if (std::is_floating_point_v<T>) return {kDLFloat, bits, 1};
  return {std::is_signed_v<T> ? kDLInt : kDLUInt, bits, 1};
}

inline constexpr DLDevice host_device{kDLCPU, 0};

/// A dense tensor. It borrows both `data` and `shape`. On an OpenCL device, `data` is a cl_mem.
inline DLTensor tensor_view(const void* data, DLDataType dtype, std::span<const int64_t> shape,
                            DLDevice device = host_device) {
  const auto rank = static_cast<int>(shape.size());
  return {const_cast<void*>(data), device, rank, dtype, const_cast<int64_t*>(shape.data()), nullptr, 0};
}

template <typename T>
DLTensor tensor_view(const T* data, std::span<const int64_t> shape, DLDevice device = host_device) {
  return tensor_view(data, dl_type_of<T>(), shape, device);
}

inline DLTensor tensor_view(const IngotStrings* strings, std::span<const int64_t> shape) {
  return tensor_view(strings, {INGOT_DL_STRING, 64, 1}, shape);
}

/// It borrows `sequence`.
inline DLTensor sequence_view(const IngotSequence* sequence) {
  return tensor_view(sequence, {INGOT_DL_SEQUENCE, 64, 1}, {});
}

/// It borrows `map`.
inline DLTensor map_view(const IngotMap* map) { return tensor_view(map, {INGOT_DL_MAP, 64, 1}, {}); }

/// An empty optional, or an overridable input that keeps its default.
inline constexpr DLTensor no_value{};

/// False for an optional output that is empty.
inline bool has_value(const DLTensor& output) { return output.dtype.bits != 0; }

inline std::span<const DLTensor> sequence_tensors(const DLTensor& sequence) {
  if (sequence.dtype.code != INGOT_DL_SEQUENCE) {
    throw RuntimeError(INGOT_INVALID_ARGUMENT, "the value is not a sequence");
  }
  const auto [tensors, count] =
      *reinterpret_cast<const IngotSequence*>(static_cast<std::byte*>(sequence.data) + sequence.byte_offset);
  return {tensors, count};
}

inline std::span<const int64_t> tensor_shape(const DLTensor& tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.ndim)};
}

/// The elements of a dense tensor in host memory.
template <typename T>
std::span<T> tensor_elements(const DLTensor& tensor) {
  constexpr DLDataType wanted = dl_type_of<T>();
  if (tensor.dtype.code != wanted.code || tensor.dtype.bits != wanted.bits) {
    throw RuntimeError(INGOT_INVALID_ARGUMENT, "the tensor has another element type than the one asked for");
  }
  if (tensor.device.device_type == kDLCUDA || tensor.device.device_type == kDLOpenCL) {
    throw RuntimeError(INGOT_INVALID_ARGUMENT, "the tensor is in device memory");
  }
  size_t count = 1;
  for (int axis = tensor.ndim; axis-- > 0; count *= static_cast<size_t>(tensor.shape[axis])) {
    if (tensor.strides != nullptr && tensor.shape[axis] > 1 &&
        static_cast<size_t>(tensor.strides[axis]) != count) {
      throw RuntimeError(INGOT_INVALID_ARGUMENT, "the tensor is not dense");
    }
  }
  return {reinterpret_cast<T*>(static_cast<std::byte*>(tensor.data) + tensor.byte_offset), count};
}

/// The string at a row-major position of a tensor of strings.
inline std::string_view tensor_string(const DLTensor& tensor, size_t position) {
  if (tensor.dtype.code != INGOT_DL_STRING) {
    throw RuntimeError(INGOT_INVALID_ARGUMENT, "the tensor holds no strings");
  }
  const auto [offsets, text] =
      *reinterpret_cast<const IngotStrings*>(static_cast<std::byte*>(tensor.data) + tensor.byte_offset);
  return {text + offsets[position], text + offsets[position + 1]};
}

/// What a model's file says about itself. The texts live as long as the Model.
struct ModelMetadata {
  std::string_view producer_name;
  std::string_view producer_version;
  std::string_view domain;
  std::string_view description;
  std::string_view graph_name;
  std::string_view graph_description;
  int64_t model_version = 0;
  std::map<std::string_view, std::string_view> properties;
};

struct ModelSettings {
  DLDevice device{};
  void* device_context = nullptr;                 // a CUcontext or a cl_context
  std::span<const IngotNamedFunction> functions;  // the external ones to register
  bool skip_checksums = false;
};

/// A loaded pair. Immutable, so threads may share it.
class Model {
 public:
  explicit Model(const std::string& path, DLDevice device = {}, void* device_context = nullptr,
                 std::span<const IngotNamedFunction> functions = {})
      : Model(path, ModelSettings{device, device_context, functions}) {}

  /// A template only so that braces that could be a device, as in `Model(path, {})`, are one.
  template <std::same_as<ModelSettings> Settings = ModelSettings>
  Model(const std::string& path, const Settings& settings) {
    const IngotModelOptions options{sizeof(IngotModelOptions), settings.device,
                                    settings.device_context,   settings.functions.data(),
                                    settings.functions.size(), settings.skip_checksums ? 1U : 0U};
    IngotModel* model = nullptr;
    throw_if_failed(ingot_model_load(path.c_str(), &options, &model));
    handle_.reset(model);
  }

  /// One for each of the ONNX files that the pair was compiled from.
  [[nodiscard]] std::vector<std::string_view> entry_names() const {
    std::vector<std::string_view> names;
    while (const char* name = ingot_model_entry_name(handle(), names.size())) names.emplace_back(name);
    return names;
  }
  /// The same pair, with the inputs, outputs and metadata of another entry. After a load they are the
  /// first's.
  [[nodiscard]] Model entry(const std::string& name) const {
    IngotModel* entry = nullptr;
    throw_if_failed(ingot_model_entry(handle(), name.c_str(), &entry));
    Model model;
    model.handle_.reset(entry);
    return model;
  }

  /// The caches are among them.
  [[nodiscard]] std::vector<IngotStateInfo> states() const {
    std::vector<IngotStateInfo> all;
    while (const IngotStateInfo* state = ingot_model_state(handle(), all.size())) all.push_back(*state);
    return all;
  }

  [[nodiscard]] DLDevice device() const { return ingot_model_device(handle()); }
  [[nodiscard]] std::string_view device_name() const { return ingot_model_device_name(handle()); }

  [[nodiscard]] size_t input_count() const { return ingot_model_input_count(handle()); }
  [[nodiscard]] size_t output_count() const { return ingot_model_output_count(handle()); }
  [[nodiscard]] size_t call_count() const { return ingot_model_call_count(handle()); }

  [[nodiscard]] const IngotTensorInfo& input(size_t position) const {
    return present(ingot_model_input(handle(), position));
  }
  [[nodiscard]] const IngotTensorInfo& output(size_t position) const {
    return present(ingot_model_output(handle(), position));
  }

  /// Inputs that have a default. A run takes them by name, or after the other inputs.
  [[nodiscard]] size_t overridable_count() const { return ingot_model_overridable_count(handle()); }
  [[nodiscard]] const IngotTensorInfo& overridable(size_t index) const {
    return present(ingot_model_overridable(handle(), index));
  }
  /// The inputs that --only-output did without. Null past the last.
  [[nodiscard]] const char* unused_input(size_t index) const {
    return ingot_model_unused_input(handle(), index);
  }
  /// Those whose default was compiled in as a constant.
  [[nodiscard]] size_t constant_count() const { return ingot_model_constant_count(handle()); }
  [[nodiscard]] const IngotTensorInfo& constant(size_t index) const {
    return present(ingot_model_constant(handle(), index));
  }

  [[nodiscard]] ModelMetadata metadata() const {
    const auto view = [](IngotText text) { return std::string_view(text.data, text.size); };
    const IngotMetadata& all = *ingot_model_metadata(handle());
    ModelMetadata result{
        view(all.producer_name), view(all.producer_version),  view(all.domain),  view(all.description),
        view(all.graph_name),    view(all.graph_description), all.model_version, {}};
    for (const auto& [key, value] : std::span(all.properties, all.property_count)) {
      result.properties.emplace(view(key), view(value));
    }
    return result;
  }

  [[nodiscard]] size_t find_input(const std::string& name) const {
    size_t position = 0;
    throw_if_failed(ingot_model_find_input(handle(), name.c_str(), &position));
    return position;
  }
  [[nodiscard]] size_t find_output(const std::string& name) const {
    size_t position = 0;
    throw_if_failed(ingot_model_find_output(handle(), name.c_str(), &position));
    return position;
  }

  [[nodiscard]] const IngotModel* handle() const { return handle_.get(); }

 private:
  Model() = default;

  static const IngotTensorInfo& present(const IngotTensorInfo* info) {
    if (info == nullptr) {
      throw RuntimeError(INGOT_INVALID_ARGUMENT, "the model has no tensor at that position");
    }
    return *info;
  }

  std::unique_ptr<IngotModel, void (*)(IngotModel*)> handle_{nullptr, ingot_model_release};
};

/// Memory on a Model's GPU, for programs that do not call CUDA or OpenCL.
class DeviceBuffer {
 public:
  DeviceBuffer(const Model& model, size_t bytes) {
    IngotBuffer* buffer = nullptr;
    throw_if_failed(ingot_buffer_create(model.handle(), bytes, &buffer));
    handle_.reset(buffer);
  }

  [[nodiscard]] void* data() const { return ingot_buffer_data(handle_.get()); }

  void write(std::span<const std::byte> source) {
    throw_if_failed(ingot_buffer_write(handle_.get(), source.data(), source.size()));
  }
  void read(std::span<std::byte> destination) const {
    throw_if_failed(ingot_buffer_read(handle_.get(), destination.data(), destination.size()));
  }

 private:
  std::unique_ptr<IngotBuffer, void (*)(IngotBuffer*)> handle_{nullptr, ingot_buffer_release};
};

/// Stops the runs that are given it, whether they have begun or not.
class Cancellation {
 public:
  /// For any thread or signal handler.
  void cancel() { ingot_cancel(&state_); }

  [[nodiscard]] const IngotCancellation* handle() const { return &state_; }

 private:
  IngotCancellation state_{};
};

/// Threads for any number of Contexts, which keep them alive.
class WorkerPool {
 public:
  /// `threads` counts one caller's. Zero means the cores that this process may use.
  explicit WorkerPool(int threads = 0) {
    IngotWorkerPool* pool = nullptr;
    throw_if_failed(ingot_worker_pool_create(threads, &pool));
    handle_.reset(pool);
  }

  [[nodiscard]] int thread_count() const { return ingot_worker_pool_thread_count(handle()); }
  [[nodiscard]] const IngotWorkerPool* handle() const { return handle_.get(); }

 private:
  std::unique_ptr<IngotWorkerPool, void (*)(IngotWorkerPool*)> handle_{nullptr, ingot_worker_pool_release};
};

struct ContextSettings {
  int threads = 0;          // zero means all of the worker pool's, or the cores that this process may use
  size_t memory_limit = 0;  // in bytes; zero means none
  IngotAllocator allocator{};
  IngotThreadPool thread_pool{};
  bool shares_draws = false;
  const WorkerPool* worker_pool = nullptr;
};

struct RunSettings {
  void* stream = nullptr;  // a CUstream, a cudaStream_t or a cl_command_queue
  bool profile = false;
  const Cancellation* cancellation = nullptr;
};

/// The memory and threads that run a Model, for one caller at a time.
class Context {
 public:
  /// Zero threads means the cores that this process may use.
  explicit Context(const Model& model, int threads = 0) : Context(model, ContextSettings{threads}) {}

  Context(const Model& model, const ContextSettings& settings) {
    const IngotContextOptions options{
        sizeof(IngotContextOptions),
        settings.threads,
        settings.memory_limit,
        settings.allocator,
        settings.thread_pool,
        settings.shares_draws ? 1 : 0,
        settings.worker_pool != nullptr ? settings.worker_pool->handle() : nullptr};
    IngotContext* context = nullptr;
    throw_if_failed(ingot_context_create(model.handle(), &options, &context));
    adopt(context);
  }

  /// The same Context, for running another entry. It has the same threads, arena and states.
  [[nodiscard]] Context entry(const std::string& name) {
    IngotContext* entry = nullptr;
    throw_if_failed(ingot_context_entry(handle(), name.c_str(), &entry));
    Context context;
    context.adopt(entry);
    return context;
  }

  /// Runs into the caller's outputs. The Context owns those whose data is null.
  void run(std::span<const DLTensor> inputs, std::span<DLTensor> outputs, RunSettings settings = {}) {
    const IngotRunOptions options = to_options(settings);
    throw_if_failed(
        ingot_context_run(handle(), inputs.data(), inputs.size(), outputs.data(), outputs.size(), &options));
  }

  /// Runs into outputs in host memory that the Context owns until the next run.
  std::span<const DLTensor> run(std::span<const DLTensor> inputs) {
    // The inputs may be the very span that the last run returned.
    staged_inputs_.assign(inputs.begin(), inputs.end());
    run(staged_inputs_, owned_outputs_);
    return owned_outputs_;
  }
  std::span<const DLTensor> run(std::initializer_list<DLTensor> inputs) {
    return run(std::span(inputs.begin(), inputs.size()));
  }

  void run_named(std::span<const IngotNamedTensor> inputs, std::span<IngotNamedTensor> outputs,
                 RunSettings settings = {}) {
    const IngotRunOptions options = to_options(settings);
    throw_if_failed(ingot_context_run_named(handle(), inputs.data(), inputs.size(), outputs.data(),
                                            outputs.size(), &options));
  }

  /// Waits for the device, and throws the first error that it found.
  void wait() { throw_if_failed(ingot_context_wait(handle())); }

  /// The outputs that such inputs would give, with null data. Their shapes last until the next call.
  std::vector<DLTensor> infer_shapes(std::span<const DLTensor> inputs) {
    std::vector<DLTensor> outputs(owned_outputs_.size());
    throw_if_failed(
        ingot_context_infer_shapes(handle(), inputs.data(), inputs.size(), outputs.data(), outputs.size()));
    return outputs;
  }

  /// How many entries each of the caches has, for a model compiled with --cache.
  [[nodiscard]] int64_t cache_length() const { return ingot_context_cache_length(handle()); }
  /// Forgets all but the first `length` of them. 0 starts over.
  void truncate_cache(int64_t length) { throw_if_failed(ingot_context_truncate_cache(handle(), length)); }

  /// The type and shape of a state or a cache, with null data. The shape lasts until the next call.
  DLTensor describe_state(const std::string& name) {
    DLTensor tensor{};
    get_state(name, tensor);
    return tensor;
  }
  /// Copies it to a tensor of that type and shape, in host memory.
  void get_state(const std::string& name, DLTensor& tensor) {
    throw_if_failed(ingot_context_get_state(handle(), name.c_str(), &tensor));
  }
  void set_state(const std::string& name, const DLTensor& tensor) {
    throw_if_failed(ingot_context_set_state(handle(), name.c_str(), &tensor));
  }
  void reset_state(const std::string& name) {
    throw_if_failed(ingot_context_reset_state(handle(), name.c_str()));
  }
  void reset_states() { throw_if_failed(ingot_context_reset_state(handle(), nullptr)); }
  /// Clones those of another Context of the Model.
  void copy_states(Context& source) { throw_if_failed(ingot_context_copy_states(handle(), source.handle())); }
  /// For beam search: index i along `axis` becomes what index positions[i] was.
  void reorder_state(const std::string& name, std::span<const int64_t> positions, int axis = 0) {
    throw_if_failed(
        ingot_context_reorder_state(handle(), name.c_str(), axis, positions.data(), positions.size()));
  }
  /// The same for every cache.
  void reorder_cache(std::span<const int64_t> positions, int axis = 0) {
    throw_if_failed(ingot_context_reorder_state(handle(), nullptr, axis, positions.data(), positions.size()));
  }

  /// Every kernel call of the graph, summed over the profiled runs.
  [[nodiscard]] std::vector<IngotCallProfile> profile() const {
    std::vector<IngotCallProfile> calls;
    while (const auto* call = ingot_context_profile(handle(), calls.size())) calls.push_back(*call);
    return calls;
  }
  void reset_profile() { ingot_context_reset_profile(handle_.get()); }

  /// The host memory that the Context holds for tensors.
  [[nodiscard]] size_t memory_bytes() const { return ingot_context_memory_bytes(handle()); }
  /// Frees the memory that runs work in, until the next one. Outputs and states stay.
  void release_arena() { throw_if_failed(ingot_context_release_arena(handle())); }

  /// Spares later runs the page faults for the code, the weights and the memory that the Context holds.
  void prefault() { throw_if_failed(ingot_context_prefault(handle())); }

  /// Makes the random operators repeatable.
  void seed(uint64_t seed) { ingot_context_seed(handle_.get(), seed); }

  [[nodiscard]] int thread_count() const { return ingot_context_thread_count(handle()); }
  [[nodiscard]] IngotContext* handle() { return handle_.get(); }
  [[nodiscard]] const IngotContext* handle() const { return handle_.get(); }

 private:
  Context() = default;

  void adopt(IngotContext* context) {
    handle_.reset(context);
    owned_outputs_ = std::vector<DLTensor>(ingot_model_output_count(ingot_context_model(context)));
  }

  static IngotRunOptions to_options(RunSettings settings) {
    return {sizeof(IngotRunOptions), settings.stream, settings.profile ? 1 : 0,
            settings.cancellation != nullptr ? settings.cancellation->handle() : nullptr, 0};
  }

  std::unique_ptr<IngotContext, void (*)(IngotContext*)> handle_{nullptr, ingot_context_release};
  std::vector<DLTensor> staged_inputs_;
  std::vector<DLTensor> owned_outputs_;
};

}  // namespace ingot::inline api_v1
