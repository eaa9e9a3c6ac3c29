// The plan of a compiled model, as plain data: what a run does, and in which memory. The compiler builds it
// and writes it as the JSON graph, and the runtime reads it back. Shared by those two and the command line;
// not part of the public API. docs/reference/formats.md gives the meaning of each part.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <ingot/element_type.hpp>
#include <ingot/interface.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace ingot::runtime {

/// The newest. A graph gets the oldest version whose runtimes read it rightly.
inline constexpr int graph_format_version = 3;

/// An index into a Context's registers. Constants have registers too, so reading a size never branches.
using Size = uint32_t;
using BufferIndex = uint32_t;

enum class SizeFunction : uint8_t {
  copy,
  add,
  mul,
  min,
  max,
  div,
  mod,
  eq,
  ne,
  lt,
  le,
  logical_and,
  logical_or,
  logical_not,
  select,
};

struct SizeSignature {
  std::string_view name;
  size_t arguments;
  bool takes_more = false;
};

/// In the order of SizeFunction.
inline constexpr auto size_signatures = std::to_array<SizeSignature>({
    {"copy", 1},
    {"add", 2, true},
    {"mul", 2, true},
    {"min", 2, true},
    {"max", 2, true},
    {"div", 2},
    {"mod", 2},
    {"eq", 2},
    {"ne", 2},
    {"lt", 2},
    {"le", 2},
    {"and", 2, true},
    {"or", 2, true},
    {"not", 1},
    {"select", 3},
});

inline std::string_view name_of(SizeFunction function) {
  return size_signatures[static_cast<size_t>(function)].name;
}

/// Nothing if there is no such function, or it does not take that many arguments.
inline std::optional<SizeFunction> parse_size_function(std::string_view name, size_t argument_count) {
  for (size_t i = 0; i < size_signatures.size(); ++i) {
    const auto [known, arguments, takes_more] = size_signatures[i];
    const bool fits = takes_more ? argument_count >= arguments : argument_count == arguments;
    if (known == name && fits) return static_cast<SizeFunction>(i);
  }
  return std::nullopt;
}

struct Step;
using Steps = std::vector<Step>;

struct CallStep {
  uint32_t call;  // into EntryPlan::calls
};

struct ExternalStep {
  uint32_t external;  // into EntryPlan::externals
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
  size_t number = 0;  // among the plan's draw steps; the reader counts them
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
  uint32_t cache;  // into EntryPlan::caches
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
  uint32_t kernel;  // into Plan::kernels, or in the compiler into those for the plan's target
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
  int32_t first_status = 0;   // how many errors the earlier calls on the GPU have; the reader counts them

  std::optional<std::vector<BufferIndex>> writes;  // those of `buffers` that it writes; a run does without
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
  /// In the order of IngotAttributeKind.
  static constexpr std::array<std::string_view, 5> attribute_kinds{"int", "float", "string", "ints",
                                                                   "floats"};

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

inline std::string_view name_of(BufferKind kind) {
  return std::array{"input", "output", "weight", "arena", "dynamic", "kept"}[static_cast<size_t>(kind)];
}

struct BufferPlan {
  BufferKind kind;
  /// A byte offset into the weights or the arena, the number of a block, or the position of a port.
  size_t place = 0;
  size_t bytes = 0;  // if it `is_fixed`
  bool on_gpu = false;
  std::string name;  // for people, so the reader skips it

  [[nodiscard]] bool has_offset() const { return kind == BufferKind::weight || kind == BufferKind::arena; }
  [[nodiscard]] bool is_fixed() const { return has_offset() || kind == BufferKind::kept; }
};

/// An input or an output.
struct Port {
  std::string name;
  DLDataType dtype;
  std::vector<Size> shape;
  BufferIndex buffer;
  bool data_dependent = false;
  std::optional<uint32_t> cache;       // into EntryPlan::caches
  std::optional<Size> rank;            // if it varies: how many of the last sizes in `shape` the caller sees
  std::vector<std::string> dim_names;  // for each axis, unless they are the names of the registers
  std::optional<uint32_t> state;       // which it reads or writes; each port of a cache has one

  // Of an input that has a default.
  std::optional<Size> is_given;    // set to 1 or 0 before the shape steps, as the inputs' sizes are
  BufferIndex default_buffer = 0;  // a weight, which takes the place of `buffer` if it is not
  std::vector<int64_t> default_shape;
};

/// An output that continues an input in place.
struct CachePlan {
  uint32_t input;
  uint32_t output;
  size_t axis;  // along which it grows
  Size spare;   // set to the room that its memory has past its length
  bool evicts;  // a run may move its entries up, over the oldest
};

/// A tensor that a Context keeps from run to run. Outputs of any entry write it, and inputs of any read it.
struct StatePlan {
  std::string name;    // of the inputs
  std::string output;  // the name of the first that writes it
  DLDataType dtype;
  std::vector<int64_t> shape;  // -1 where every input leaves it free
  std::optional<size_t> axis;  // if it is some entry's cache
  // The sizes of its first zeros, where no other input has an axis of the same name.
  std::vector<size_t> growing_axes;  // these start at 0
  std::optional<size_t> batch_axis;  // this one takes the first size of another input

  [[nodiscard]] bool admits(std::span<const int64_t> sizes) const {
    return std::ranges::equal(shape, sizes, [](int64_t own, int64_t size) { return own < 0 || own == size; });
  }
};

/// In a plan with two versions of a model, it is the condition of the one step, and 1 for the special
/// version.
inline constexpr std::string_view special_version_register = "size.is_special";

/// One entry of a module, for one target.
struct EntryPlan {
  std::vector<std::string> size_names;     // by Size; a constant's is empty
  std::vector<int64_t> initial_registers;  // by Size
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<CachePlan> caches;
  size_t arena_bytes = 0;
  size_t gpu_arena_bytes = 0;
  size_t block_count = 0;
  size_t guard_bytes = 0;  // before and after a dynamic buffer
  std::vector<BufferPlan> buffers;
  std::optional<BufferIndex> strings;  // the weight that is the table of strings
  std::vector<Call> calls;
  std::vector<External> externals;
  Steps shape_steps;
  Steps steps;

  Size add_register(const std::string& name, int64_t value = 0) {
    size_names.push_back(name);
    initial_registers.push_back(value);
    return static_cast<Size>(size_names.size() - 1);
  }
  [[nodiscard]] bool is_constant(Size size) const { return size_names[size].empty(); }
  /// What the caller knows a free dimension as.
  [[nodiscard]] const std::string& dim_name(const Port& port, size_t axis) const {
    return port.dim_names.empty() ? size_names[port.shape[axis]] : port.dim_names[axis];
  }
  /// With -1 for each free size.
  [[nodiscard]] std::vector<int64_t> fixed_sizes(const Port& port) const {
    std::vector<int64_t> all;
    for (const Size size : port.shape) all.push_back(is_constant(size) ? initial_registers[size] : -1);
    return all;
  }
  [[nodiscard]] std::vector<Declaration::Dimension> dimensions(const Port& port) const {
    std::vector<Declaration::Dimension> all;
    for (const Size size : port.shape) {
      all.push_back(is_constant(size) ? Declaration::Dimension(initial_registers[size])
                                      : dim_name(port, all.size()));
    }
    return all;
  }
  /// Its name, or its value.
  [[nodiscard]] std::string text_of(Size size) const {
    return is_constant(size) ? std::to_string(initial_registers[size]) : size_names[size];
  }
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

/// An entry of a stored pair: the plan that suits this machine best, and what the graph says of the whole.
struct Plan : EntryPlan {
  std::string name;
  std::vector<StatePlan> states;
  uint64_t hash = 0;
  std::optional<Checksums> checksums;
  uint32_t version = 0;
  std::string producer;
  Interface interface;
  TargetPlan target;
  std::vector<std::string> fleet;  // if it is for several CPUs: their names; `target` is one of them
  size_t weight_bytes = 0;
  std::vector<std::string> kernels;
  std::vector<std::string> functions;
  size_t draw_count = 0;
  int32_t gpu_error_count = 0;
};

struct PairPaths {
  std::string graph;
  std::string library;
};

/// `path` is PREFIX.json, PREFIX.so or PREFIX.
PairPaths pair_paths(std::string_view path);

/// For reports and drawings: a plan for each entry, in which every index is in range. It reads the graph
/// alone, so it runs no code, and works on a pair for another machine. Throws the RuntimeError of
/// <ingot/ingot.hpp>.
std::vector<Plan> describe_pair(std::string_view path);

}  // namespace ingot::runtime
