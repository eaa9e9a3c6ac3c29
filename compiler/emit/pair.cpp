#include "compiler/emit/pair.hpp"

#include <fmt/core.h>

#include <ingot/graph_hash.hpp>

#include "compiler/emit/commit.hpp"
#include "compiler/emit/graph_json.hpp"
#include "compiler/emit/library_file.hpp"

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

std::string hexadecimal(uint64_t number) { return fmt::format("{:016x}", number); }

}  // namespace

void write_pair(const Destinations& destinations, const PairContent& content) {
  Json graph = graph_json(content.graph, content.variants, content.weights);
  PendingFile library(destinations.library, !content.is_transient);
  PendingFile plan(destinations.graph, !content.is_transient);
  const LibraryChecksums checksums = write_library(library, content.linked_code, content.weights);
  const uint64_t hash_offset = graph_hash_offset(content.linked_code);
  graph["library_digest"] = hexadecimal(checksums.code ^ checksums.weights);
  graph["checksums"] = {{"code", hexadecimal(checksums.code)},
                        {"code_bytes", checksums.code_bytes},
                        {"graph_hash_offset", hash_offset},
                        {"weights", hexadecimal(checksums.weights)},
                        {"unpacked_bytes", content.weights.unpacked_bytes()}};
  std::string text;
  print(graph, "", true, text);
  graph = nullptr;
  const uint64_t hash = graph_hash(Json::parse(text));
  library.write_at(hash_offset, std::as_bytes(std::span(&hash, 1)));
  plan.append(text + "\n");
  commit_pair(library, plan);
}

}  // namespace ingot
