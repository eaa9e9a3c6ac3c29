// The library's read-only segment: every constant that a step reads, once.
#pragma once

#include <unordered_map>

#include "compiler/plan/variant.hpp"

namespace ingot {

class Weights {
 public:
  Weights(const Graph& graph, const std::vector<Variant>& variants);

  [[nodiscard]] int64_t bytes() const { return bytes_; }
  /// The constants that keep their order come first. A run may read only a few rows of those.
  [[nodiscard]] int64_t unpacked_bytes() const { return unpacked_bytes_; }
  [[nodiscard]] int64_t offset_of(const std::string& key) const { return offsets_.at(key); }
  /// Streams the whole segment.
  void write(const ByteSink& sink) const;

 private:
  void add(const PackedWeights& entry);

  std::vector<PackedWeights> entries_;
  std::unordered_map<std::string, int64_t> offsets_;
  int64_t bytes_ = 0;
  int64_t unpacked_bytes_ = 0;
};

/// A constant, in the order that it has.
PackedWeights as_weights(const Graph& graph, ValueId constant);
/// Graph::strings, which must be there.
PackedWeights string_table_of(const Graph& graph);

}  // namespace ingot
