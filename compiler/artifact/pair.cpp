#include "compiler/artifact/pair.hpp"

#include <fmt/core.h>

#include <ingot/graph_hash.hpp>

#include "compiler/artifact/commit.hpp"
#include "compiler/artifact/graph_json.hpp"
#include "compiler/artifact/library_file.hpp"

namespace ingot {
namespace {

using Json = nlohmann::json;

/// A name in a model may be any bytes, but JSON is Unicode.
std::string compact(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// Each buffer and step on a line of its own.
void print(const Json& value, const std::string& indent, bool breaks_fields, std::string& text) {
  const bool is_list = value.is_array() && !value.empty() && value[0].is_object();
  if (!is_list && !breaks_fields && !value.contains("body") && !value.contains("then") &&
      !value.contains("target")) {
    text += compact(value);
    return;
  }
  text += is_list ? "[" : "{";
  const char* separator = "\n";
  for (const auto& item : value.items()) {
    text.append(std::exchange(separator, ",\n")).append(indent).append(" ");
    if (!is_list) text += compact(item.key()) + ": ";
    print(item.value(), indent + " ", false, text);
  }
  text += "\n" + indent + (is_list ? "]" : "}");
}

}  // namespace

void write_pair(const std::string& prefix, const PairContent& content) {
  Json graph = graph_json(content.graph, content.variants, content.weights);
  PendingFile library(prefix + ".so", !content.is_transient);
  PendingFile plan(prefix + ".json", !content.is_transient);
  graph["library_digest"] =
      fmt::format("{:016x}", write_library(library, content.linked_code, content.weights));
  std::string text;
  print(graph, "", true, text);
  graph = nullptr;
  set_graph_hash(library, content.linked_code, graph_hash(Json::parse(text)));
  plan.append(text + "\n");
  commit_pair(prefix + ".so", library, plan);
}

}  // namespace ingot
