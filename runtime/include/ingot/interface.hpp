// A model as its caller sees it, where a plan has only tensors. Shared by the compiler, the runtime and the
// command line; not part of the public API. docs/reference/formats.md gives the meaning of each part.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace ingot::runtime {

/// An input or an output. It takes these ports of the plan, one after another:
///
///   its tensor, the values of a map, or the elements of all the tensors of a sequence in a row
///   of a map: its keys
///   of a sequence: their shapes, as int64 [count, width], with -1 past the end of each
///   of an optional: whether it is present. That is a bool scalar for an output. For an input it is the first
///     size of an empty tensor, so that shapes can follow from it.
struct Declaration {
  /// A size, or the name of a free dimension, which may be empty.
  using Dimension = std::variant<int64_t, std::string>;
  /// Nothing if not even the rank is known.
  using Shape = std::optional<std::vector<Dimension>>;
  using Key = std::variant<int64_t, std::string>;

  std::string name;
  std::string dtype;  // of the elements
  Shape shape;        // as the model's file has it
  bool is_sequence = false;
  bool is_optional = false;
  Shape compiled_shape;   // where no port tells: of a constant, and of the tensors in an input's sequence
  std::string key_dtype;  // of a map; otherwise empty
  std::vector<Key> keys;  // of the columns of a matrix that stands for a sequence of maps; all of one type

  [[nodiscard]] bool is_map() const { return !key_dtype.empty(); }
  /// Whether its first port has its elements without their shape.
  [[nodiscard]] bool is_packed() const { return is_sequence || is_map(); }
  [[nodiscard]] bool is_plain() const { return !is_packed() && !is_optional; }
  [[nodiscard]] size_t port_count() const { return 1 + (is_packed() ? 1 : 0) + (is_optional ? 1 : 0); }
};

/// The texts may be any bytes.
struct Metadata {
  std::string producer_name;
  std::string producer_version;
  std::string domain;
  std::string description;
  std::string graph_name;
  std::string graph_description;
  int64_t model_version = 0;
  std::vector<std::pair<std::string, std::string>> properties;  // no key repeats
};

/// The texts of Metadata, as graphs and reports call them.
inline constexpr auto metadata_texts = std::to_array<std::pair<const char*, std::string Metadata::*>>({
    {"producer_name", &Metadata::producer_name},
    {"producer_version", &Metadata::producer_version},
    {"domain", &Metadata::domain},
    {"description", &Metadata::description},
    {"graph_name", &Metadata::graph_name},
    {"graph_description", &Metadata::graph_description},
});

struct Interface {
  std::vector<Declaration> inputs;
  std::vector<Declaration> overridable;  // inputs with a default; theirs are the last ports
  std::vector<Declaration> constants;    // inputs with a default that was compiled in; they have no port
  std::vector<std::string>
      unused_inputs;  // that --only-output did without; a run by name may still pass them
  std::vector<Declaration> outputs;
  Metadata metadata;

  /// Whether a run takes just a tensor for each port.
  [[nodiscard]] bool is_plain() const {
    return overridable.empty() && std::ranges::all_of(inputs, &Declaration::is_plain) &&
           std::ranges::all_of(outputs, &Declaration::is_plain);
  }
};

}  // namespace ingot::runtime
