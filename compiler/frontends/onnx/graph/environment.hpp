// The names that a node can see.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "compiler/frontends/onnx/graph/node.hpp"
#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

/// What holds throughout the main graph, or throughout one call of a function.
struct Invocation {
  const std::map<std::string, int64_t>& opsets;
  NodeAttributes attributes;       ///< the call's, then the defaults
  std::string prefix;              ///< of its nodes' names
  std::set<std::string> declared;  ///< the attributes that its nodes may refer to
};

class Environment {
 public:
  explicit Environment(const Invocation& invocation) : invocation_(invocation) {}
  /// One that also sees the names of `outer`.
  explicit Environment(const Environment* outer) : invocation_(outer->invocation_), outer_(outer) {}

  [[nodiscard]] const Invocation& invocation() const { return invocation_; }

  [[nodiscard]] bool defines(const std::string& name) const { return data_.contains(name); }
  void define(const std::string& name, Datum datum);
  /// The empty name stands for nothing. Refuses any other that is not defined.
  [[nodiscard]] Datum operator[](const std::string& name) const;

  /// The node's attributes as they apply here. A reference to one that the call lacks is left out.
  [[nodiscard]] NodeAttributes attributes_of(const onnx::NodeProto& node) const;

 private:
  const Invocation& invocation_;
  const Environment* outer_ = nullptr;
  std::unordered_map<std::string, Datum> data_;
};

}  // namespace ingot
