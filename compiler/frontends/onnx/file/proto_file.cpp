#include "compiler/frontends/onnx/file/proto_file.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <unordered_set>

#include "compiler/frontends/onnx/file/functions.hpp"
#include "compiler/frontends/onnx/file/limits.hpp"
#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using namespace std::string_view_literals;

struct Impostor {
  size_t offset;
  std::string_view signature;
  std::string_view what;
  std::string_view hint;
};

constexpr std::string_view export_it = "export the model with torch.onnx.export";
constexpr std::string_view download_it = "the download saved a web page; use the link to the raw file";
constexpr auto impostors = std::to_array<Impostor>({
    {0, "version https://git-lfs", "a Git LFS pointer", "fetch the real file with `git lfs pull`"},
    {0, "<!doctype html", "an HTML page", download_it},
    {0, "<html", "an HTML page", download_it},
    {0, "pk\x03\x04", "a zip archive, as PyTorch files are", export_it},
    {0, "\x80\x02", "a Python pickle, as older PyTorch files are", export_it},
    {0, "\x80\x04", "a Python pickle, as older PyTorch files are", export_it},
    {4, "tfl3", "a TFLite model", "convert it with `python -m tf2onnx.convert --tflite`"},
    {4, "ortm", "an ONNX Runtime .ort file", "use the .onnx file that it was made from"},
    {0, "gguf", "a GGUF file", "export the model to ONNX"},
    {0, "\x89hdf", "an HDF5 file, as Keras models are", "convert it with tf2onnx"},
    {0, "\x1f\x8b", "a gzip archive", "unpack it first"},
    {6, "\0\0{\""sv, "a safetensors file, which holds weights but no graph", export_it},
});

[[noreturn]] void refuse_content(std::ifstream& file) {
  std::string head(256, '\0');
  file.clear();
  file.seekg(0).read(head.data(), std::ssize(head));
  head.resize(file.gcount());
  if (head.empty()) refuse("the file is empty");
  std::ranges::transform(head, head.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const std::string_view text =
      std::string_view(head).substr(std::min(head.find_first_not_of("\xef\xbb\xbf \t\r\n"), head.size()));
  for (const Impostor& impostor : impostors) {
    const std::string_view bytes = std::string_view(head).substr(std::min(impostor.offset, head.size()));
    if (bytes.starts_with(impostor.signature) ||
        (impostor.offset == 0 && text.starts_with(impostor.signature))) {
      throw Error(fmt::format("the file is not an ONNX model but {}", impostor.what),
                  std::string(impostor.hint));
    }
  }
  constexpr char ir_version_tag = 0x08;
  if (head[0] == ir_version_tag) {
    throw Error("the file is a truncated or damaged ONNX model", "download or export it again");
  }
  refuse("the file is not an ONNX model");
}

/// Stops a little past the deepest nesting allowed, and keeps what it has read.
bool parse(std::ifstream& file, onnx::ModelProto& model) {
  constexpr int messages_per_level = 3;  // a graph, a node and an attribute
  google::protobuf::io::IstreamInputStream bytes(&file);
  google::protobuf::io::CodedInputStream stream(&bytes);
  stream.SetRecursionLimit(messages_per_level * (deepest_nesting + 8));
  return model.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

}  // namespace

onnx::ModelProto load_model(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse("cannot read the file: {}", errno_text());
  if (std::filesystem::is_directory(path)) refuse("it is a folder, not an ONNX file");
  onnx::ModelProto model;
  const bool is_whole = parse(file, model);
  if (!is_whole) check_expansion(model.graph(), Functions(onnx::ModelProto::default_instance()));
  // The first files name no opset, and mean the first.
  if (model.opset_import().empty() && model.ir_version() >= 1 && model.ir_version() <= 3) {
    model.add_opset_import()->set_version(1);
  }
  // The opsets follow the graph, so a file cut just there still parses.
  if (!is_whole || !model.has_graph() || model.opset_import().empty()) refuse_content(file);
  return model;
}

std::string plain_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

Opsets opsets_of(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports) {
  Opsets opsets;
  for (const auto& opset : imports) opsets[plain_domain(opset.domain())] = opset.version();
  return opsets;
}

void require_known_opset(const Opsets& opsets) {
  constexpr int64_t oldest = 1;
  constexpr int64_t newest = 29;
  const auto opset = opsets.find("");
  if (opset == opsets.end() || (opset->second >= oldest && opset->second <= newest)) return;
  throw Error(fmt::format("the model uses opset {}, but Ingot reads {} to {}", opset->second, oldest, newest),
              "convert it with onnx.version_converter, or export it again");
}

int64_t opset_of(const onnx::NodeProto& node, const Opsets& opsets) {
  if (const auto found = opsets.find(plain_domain(node.domain())); found != opsets.end())
    return found->second;
  // It has only one version, and some of ONNX Runtime's quantizers do not import it.
  if (node.domain() == "com.microsoft") return 1;
  refuse("the model imports no opset for the domain {}", in_quotes(node.domain()));
}

std::string operator_name(const onnx::NodeProto& node) {
  return plain_domain(node.domain()).empty() ? node.op_type() : node.domain() + "." + node.op_type();
}

std::string node_name(const onnx::NodeProto& node) {
  if (!node.name().empty()) return node.name();
  return node.output().empty() ? node.op_type() : fmt::format("{}:{}", node.op_type(), node.output(0));
}

std::vector<ModelSummary::Operator> operators_in(const onnx::ModelProto& model, const KernelFiles& kernels) {
  std::vector<ModelSummary::Operator> operators;
  std::map<std::string, size_t> positions;
  const Functions functions(model);
  std::unordered_set<const Function*> called;
  std::vector<const NodeProtos*> bodies{&model.graph().node()};
  const auto include_graph = [&](const onnx::AttributeProto& attribute) {
    if (attribute.has_g()) bodies.push_back(&attribute.g().node());
  };
  for (size_t next = 0; next < bodies.size(); ++next) {
    for (const onnx::NodeProto& node : *bodies[next]) {
      std::ranges::for_each(node.attribute(), include_graph);
      const std::string name = operator_name(node);
      if (const Function* function = functions.called_by(node);
          function != nullptr && !kernels.defines(name)) {
        if (!called.insert(function).second) continue;
        bodies.push_back(&function->proto->node());
        std::ranges::for_each(function->defaults, include_graph);
        continue;
      }
      const auto [position, is_new] = positions.try_emplace(name, operators.size());
      if (is_new)
        operators.push_back(
            {name, 0, node_name(node), kernels.defines(name) || find_operator(name) != nullptr});
      ++operators[position->second].count;
    }
  }
  std::ranges::sort(operators, [](const auto& a, const auto& b) {
    return std::tie(b.count, a.name) < std::tie(a.count, b.name);
  });
  return operators;
}

}  // namespace ingot
