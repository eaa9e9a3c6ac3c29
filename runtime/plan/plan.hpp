// A JSON graph in the form that runs: names are resolved to indices, and every index is in range.
// docs/artifact-format.md gives the meaning of each part.
#pragma once

#include <ingot/ingot.h>

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/plan/size_function.hpp"

namespace ingot::runtime {

/// An index into a Context's registers. The named sizes come first and the graph's constants follow, so
/// reading a size never branches.
using Size = uint32_t;
using BufferIndex = uint32_t;

struct Step;
using Steps = std::vector<Step>;

struct CallStep {
  uint32_t call;  // into Plan::calls
};

struct ExternalStep {
  uint32_t external;  // into Plan::externals
};

struct SizeStep {
  Size to;
  SizeFunction function;
  std::vector<Size> arguments;
};

struct ReadStep {
  Size to;
  BufferIndex buffer;
  size_t index;
};

struct DrawStep {
  Size to;
  std::optional<uint64_t> seed;
  size_t number;  // among the plan's draw steps
};

struct CheckStep {
  Size condition;
  std::string message;
  std::vector<Size> values;
};

struct AllocStep {
  BufferIndex buffer;
  Size bytes;
  bool keep;
};

struct ExtendStep {
  uint32_t cache;  // into Plan::caches
};

struct CopyStep {
  BufferIndex from;
  BufferIndex to;
  Size bytes;
  Size to_offset;
};

struct IfStep {
  Size condition;
  Steps then_steps;
  Steps else_steps;
};

struct LoopStep {
  Size condition;
  Steps body;
};

struct Step {
  std::variant<CallStep, SizeStep, ReadStep, DrawStep, CheckStep, AllocStep, CopyStep, IfStep, LoopStep,
               ExternalStep, ExtendStep>
      action;
};

struct Call {
  uint32_t kernel;
  std::vector<BufferIndex> buffers;
  std::vector<Size> sizes;
  Size tasks;
  Size scratch_bytes;
  Size flops;
  Size bytes;
  double needed_share;  // of `flops`
  size_t packed_bytes;
  std::vector<std::string> nodes;
  std::vector<std::string> errors;
  size_t guards = 0;  // how many of the last errors come with a GuardFault

  bool on_gpu = false;
  size_t threads = 0;
  size_t shared_bytes = 0;
  bool starts_early = false;  // its kernel waits by itself for the one before
  int32_t first_status = 0;   // the number of errors that earlier calls on the GPU have
};

/// A node that calls an external function.
struct External {
  enum class Owner : uint8_t { model, context };
  struct Tensor {
    BufferIndex buffer;
    DLDataType dtype;
    std::vector<Size> shape;
  };
  struct Attribute {
    std::string name;
    IngotAttributeKind kind;
    std::vector<int64_t> ints;
    std::vector<float> floats;
    std::string text;
  };

  std::string node;
  uint32_t function;  // into Plan::functions, as the hooks are
  std::optional<uint32_t> create;
  std::optional<uint32_t> destroy;
  Owner owner;
  bool runs_once;
  bool on_gpu;
  size_t input_count;
  std::vector<Tensor> tensors;  // the inputs, then the outputs
  std::vector<Attribute> attributes;
};

enum class BufferKind : uint8_t { input, output, weight, arena, dynamic, kept };

struct BufferPlan {
  BufferKind kind;
  /// A byte offset into the weights or the arena, the number of a block, or the position of a port.
  size_t place = 0;
  size_t bytes = 0;  // of a weight, a kept buffer, or one in the arena
  bool on_gpu = false;
};

/// An input or an output.
struct Port {
  std::string name;
  DLDataType dtype;
  std::vector<Size> shape;
  BufferIndex buffer;
  bool data_dependent = false;
  std::optional<uint32_t> cache;  // into Plan::caches
};

/// An output that continues an input in place.
struct CachePlan {
  uint32_t input;
  uint32_t output;
  size_t axis;  // along which it grows
  Size spare;   // set to the room that its memory has past its length
  bool evicts;  // a run may move its entries up, over the oldest
};

struct TargetPlan {
  std::string kind;
  std::string triple;
  std::string arch;
  std::string cpu;
  std::vector<std::string> features;

  DLDeviceType device_type = kDLCPU;
  int compute_capability = 0;
  int ptx_version = 0;
  std::string tensor_cores;
  bool needs_float64 = false;

  [[nodiscard]] bool has_gpu() const { return device_type != kDLCPU; }
};

struct Checksums {
  uint64_t code = 0;  // of the file's first `code_bytes`, with zeros for the graph's hash
  size_t code_bytes = 0;
  size_t graph_hash_offset = 0;
  uint64_t weights = 0;
  size_t unpacked_bytes = 0;  // how many weights, from the start, a run may read only a few rows of
};

struct Plan {
  uint64_t hash = 0;
  std::optional<Checksums> checksums;
  uint32_t version = 0;
  std::string producer;
  TargetPlan target;
  std::vector<std::string> fleet;  // if it is for several CPUs: their names; `target` is one of them
  std::vector<std::string> size_names;
  std::vector<int64_t> initial_registers;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<CachePlan> caches;
  size_t arena_bytes = 0;
  size_t gpu_arena_bytes = 0;
  size_t weight_bytes = 0;
  size_t block_count = 0;
  size_t guard_bytes = 0;  // before and after a dynamic buffer
  size_t draw_count = 0;
  int32_t gpu_error_count = 0;
  std::optional<size_t> string_table;  // a byte offset into the weights
  std::vector<BufferPlan> buffers;
  std::vector<std::string> kernels;
  std::vector<Call> calls;
  std::vector<std::string> functions;
  std::vector<External> externals;
  Steps shape_steps;
  Steps steps;

  [[nodiscard]] bool is_constant(Size size) const { return size >= size_names.size(); }
};

/// Reads and checks the JSON graph at `path`. The library is not looked at.
Plan read_plan(const std::string& path);

}  // namespace ingot::runtime
