#include "compiler/codegen/objects.hpp"
#include "compiler/emit/commit.hpp"
#include "compiler/emit/formats.hpp"
#include "compiler/emit/graph_json.hpp"
#include "compiler/emit/library_file.hpp"

namespace ingot {

std::vector<Destination> claim_pair(OutputFiles& outputs, const std::string& prefix) {
  return {outputs.claim(prefix + ".so", {"a compiled model's library", is_compiled_library}),
          outputs.claim(prefix + ".json", {"a compiled model's graph", is_graph_json})};
}

void emit_pair(const Module& module, const Objects& objects, std::span<const Destination> files,
               const EmitOptions& options) {
  std::string linked =
      link_library(module, objects.files, weights_alignment(module.weights.bytes()), options.link_files);
  PendingFile library(files[0], !options.is_transient);
  PendingFile graph(files[1], !options.is_transient);
  // Each file vouches for the other.
  const runtime::Checksums checksums = write_library(library, std::move(linked), module.weights);
  const GraphJson json = graph_json(module, checksums);
  library.write_at(checksums.graph_hash_offset, std::as_bytes(std::span(&json.hash, 1)));
  graph.append(json.text);
  commit_both(library, graph);
}

}  // namespace ingot
