#include "compiler/emit/commit.hpp"

#include <csignal>
#include <filesystem>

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

}  // namespace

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

}  // namespace ingot
