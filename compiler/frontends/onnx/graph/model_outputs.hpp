// Makes a model's outputs the ports of a graph. <ingot/interface.hpp> says which ports each one takes.
#pragma once

#include <onnx/onnx_pb.h>

#include <ingot/interface.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

class ModelOutputs {
 public:
  ModelOutputs(const onnx::GraphProto& proto, Builder& graph, runtime::Interface& interface);

  /// Any value of the main graph may be one. A name that is there already is skipped.
  void add(const std::string& name, const Datum& datum);

 private:
  void add_ports(const onnx::ValueInfoProto& declared, Datum datum);

  Builder& graph_;
  runtime::Interface& interface_;
  std::unordered_map<std::string_view, const onnx::ValueInfoProto*> declared_;
  std::unordered_set<std::string> added_;
};

}  // namespace ingot
