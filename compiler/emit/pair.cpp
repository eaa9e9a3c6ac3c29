#include <csignal>
#include <filesystem>

#include "compiler/codegen/objects.hpp"
#include "compiler/emit/formats.hpp"
#include "compiler/emit/graph_json.hpp"
#include "compiler/emit/library_file.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/folder_lock.hpp"
#include "compiler/support/temporary.hpp"

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// Signals to this thread wait while it lives.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &earlier_, nullptr); }

 private:
  sigset_t earlier_{};
};

/// Puts both files in place, or leaves the earlier ones. Other compiles wait their turn. Only SIGKILL or a
/// power cut can come between the two; the runtime then refuses the pair.
void commit_pair(PendingFile& library, PendingFile& graph) {
  const std::string& library_path = library.path();
  library.flush();
  graph.flush();
  const FolderLock turn(library_path);
  const HeldSignals held;
  const TemporaryFolder aside(library_path);
  const std::string earlier = aside.path_of("earlier.so");
  std::error_code error;
  fs::create_hard_link(library_path, earlier, error);  // there may be no such library, or no links here
  library.commit();
  try {
    graph.commit();
  } catch (const Error&) {
    fs::rename(earlier, library_path, error);
    if (error) fs::remove(library_path, error);
    throw;
  }
}

}  // namespace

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
  commit_pair(library, graph);
}

}  // namespace ingot
