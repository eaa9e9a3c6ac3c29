// A module as ordinary functions, which need no runtime: their signatures, statuses and memory.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <ingot/plan.hpp>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// Where a plan keeps everything in the caller's arena. Its shape steps work these registers out.
///
///     | buffers of a fixed size | a share of tasks, and scratch memory, for each thread | blocks |
///
/// Whatever is sized by data is a *claimant*, and they split evenly what the arena has over `least_bytes`.
struct ArenaLayout {
  using Size = runtime::Size;
  struct Block {
    Size offset;
    Size bytes;
  };
  /// Two cache lines, because CPUs prefetch them in pairs.
  static constexpr int64_t line_bytes = 128;

  Size threads = 0;      ///< the caller sets it
  Size given_bytes = 0;  ///< and this

  Size least_bytes = 0;
  Size claimants = 0;
  Size shares_offset = 0;
  Block scratch{};  ///< of the first thread
  std::vector<Block> blocks;
  /// Pointers to the input strings that the model does not know, if it takes any.
  std::optional<Block> new_strings;
  /// Of each input, and then of each output. It is 0 where that depends on data.
  std::vector<Size> port_elements;

  bool has_claimants = false;
  std::optional<int64_t> fixed_bytes;  ///< for one thread, if that is all it depends on
};

inline bool has_free_shape(const runtime::EntryPlan& plan, const runtime::Port& port) {
  return port.rank ||
         !std::ranges::all_of(port.shape, [&](runtime::Size size) { return plan.is_constant(size); });
}

struct Standalone {
  /// What any model may return. Its own errors follow.
  enum class Status : uint8_t {
    ok,
    wrong_cpu,
    bad_size,
    bad_threads,
    bad_arena,
    arena_too_small,
    bad_tensor,
    overlap,
    output_too_small,
  };
  struct StatusText {
    std::string_view name;
    std::string_view message;
  };
  /// In the order of Status.
  static constexpr auto status_texts = std::to_array<StatusText>({
      {"ok", "success"},
      {"wrong_cpu", "this CPU lacks features that the model was compiled for"},
      {"bad_size", "a size is negative or too large"},
      {"bad_threads", "there are too many threads, or they have no parallel_for"},
      {"bad_arena", "the arena is null or not aligned to 64 bytes"},
      {"arena_too_small", "the arena is too small"},
      {"bad_tensor", "a tensor, string or shape is null, or not aligned for its type"},
      {"overlap", "an output or the arena overlaps another tensor"},
      {"output_too_small", "an output does not fit its capacity"},
  });
  static constexpr int64_t most_threads = 4096;

  struct Parameter {
    enum class Role : uint8_t {
      threads,
      thread_count,
      arena,
      arena_bytes,
      arena_capacity,  ///< the bytes for each claimant
      seed,
      size,
      input,
      output,
      output_capacity,  ///< in elements
      output_shape,
      output_rank,  ///< where it varies: how many of the shape's last sizes count
    };

    Role role;
    std::string name;     ///< a C identifier
    size_t position = 0;  ///< among the free sizes, the inputs or the outputs
  };

  struct Function {
    std::string name;
    std::vector<Parameter> parameters;
  };

  struct Axis {
    size_t input;
    size_t axis;
  };

  /// The functions of one of the module's entries.
  struct Entry {
    std::string name;                      ///< a C identifier, with which those of its functions start
    std::vector<std::vector<Axis>> sizes;  ///< the free ones, each with all the axes that it sets
    std::map<runtime::Size, std::string> size_names;  ///< their parameters, by the first plan's registers
    Function run;
    std::optional<Function> run_parallel;
    Function arena_bytes;
    std::optional<Function> shapes;  ///< of the outputs whose shapes follow from the free sizes

    std::vector<ArenaLayout> layouts;          ///< for each target
    std::optional<int64_t> fixed_arena_bytes;  ///< the most of theirs
    /// Where the weights have its strings once more, each ending in a zero, if it gives any.
    std::optional<int64_t> spelled_strings;
  };

  std::string name;  ///< a C identifier; a lone entry has the same
  std::vector<Entry> entries;
  std::string error_function;

  std::vector<std::string> errors;  ///< by status
  /// The messages of a call or a check have consecutive statuses, from this one.
  std::map<std::vector<std::string>, int32_t> first_statuses;

  /// Of an arena that serves every entry, if each has a fixed size.
  [[nodiscard]] std::optional<int64_t> fixed_arena_bytes() const {
    if (std::ranges::count(entries, std::optional<int64_t>(), &Entry::fixed_arena_bytes) > 0)
      return std::nullopt;
    return std::ranges::max_element(entries, {}, &Entry::fixed_arena_bytes)->fixed_arena_bytes;
  }

  /// For its kernels and weights. No two models of different names share one.
  [[nodiscard]] std::string private_symbol(std::string_view part) const {
    return "ingot." + name + "." + std::string(part);
  }
  [[nodiscard]] std::string weights_symbol() const { return private_symbol(".weights"); }
};

}  // namespace ingot
