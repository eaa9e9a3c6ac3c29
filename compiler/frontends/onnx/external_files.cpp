#include "compiler/frontends/onnx/model_file.hpp"

#include <filesystem>
#include <set>

#include "compiler/frontends/onnx/external_locations.hpp"
#include "compiler/frontends/onnx/file/functions.hpp"
#include "compiler/frontends/onnx/file/value_file.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"

namespace ingot {
namespace {

namespace fs = std::filesystem;

class Locations {
 public:
  void add(const onnx::TensorProto& tensor) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "location") locations_.insert(entry.value());
    }
  }

  void add(const onnx::ModelProto& model) {
    const Functions functions(model);
    std::set<const Function*> called;
    add(model.graph());
    while (!pending_.empty()) {
      const NodeProtos& nodes = *pending_.back();
      pending_.pop_back();
      for (const onnx::NodeProto& node : nodes) {
        for (const onnx::AttributeProto& attribute : node.attribute()) add(attribute);
        const Function* function = functions.called_by(node);
        if (function == nullptr || !called.insert(function).second) continue;
        for (const onnx::AttributeProto& attribute : function->defaults) add(attribute);
        pending_.push_back(&function->proto->node());
      }
    }
  }

  [[nodiscard]] std::vector<std::string> all() const { return {locations_.begin(), locations_.end()}; }

  /// Looks where TensorReader does: beside `path`, then beside the file that it links to.
  [[nodiscard]] std::vector<std::string> files_beside(const fs::path& path) const {
    std::error_code ignored;
    std::vector<std::string> files;
    for (const std::string& location : locations_) {
      fs::path file = path.parent_path() / location;
      if (!fs::exists(file, ignored)) file = fs::canonical(path, ignored).parent_path() / location;
      if (fs::is_regular_file(file, ignored)) files.push_back(file);
    }
    return files;
  }

 private:
  void add(const onnx::SparseTensorProto& tensor) {
    add(tensor.values());
    add(tensor.indices());
  }

  void add(const onnx::GraphProto& graph) {
    for (const auto& tensor : graph.initializer()) add(tensor);
    for (const auto& tensor : graph.sparse_initializer()) add(tensor);
    pending_.push_back(&graph.node());
  }

  void add(const onnx::AttributeProto& attribute) {
    add(attribute.t());
    add(attribute.sparse_tensor());
    if (attribute.has_g()) add(attribute.g());
    for (const auto& tensor : attribute.tensors()) add(tensor);
    for (const auto& tensor : attribute.sparse_tensors()) add(tensor);
    for (const auto& graph : attribute.graphs()) add(graph);
  }

  std::set<std::string> locations_;
  std::vector<const NodeProtos*> pending_;
};

/// Spares most large models a second parse. A pipe can be read only once, and has no files beside it.
bool may_name_a_location(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) &&
         MappedFile(path).content().find("location") != std::string::npos;
}

Locations locations_in_model(const std::string& path) try {
  Locations locations;
  if (may_name_a_location(path)) locations.add(load_model(path));
  return locations;
} catch (const Error& error) {
  throw error.within("cannot read " + path);
}

}  // namespace

std::vector<std::string> external_locations_of_model(const std::string& path) {
  return locations_in_model(path).all();
}

std::vector<std::string> external_files_of_model(const std::string& path) {
  return locations_in_model(path).files_beside(path);
}

std::vector<std::string> external_files_of_tensor(const std::string& path) {
  if (!may_name_a_location(path)) return {};
  Locations locations;
  for (const onnx::TensorProto& tensor : load_value(path).tensors) locations.add(tensor);
  return locations.files_beside(path);
}

}  // namespace ingot
