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

void commit_both(PendingFile& first, PendingFile& second) {
  const std::string& first_path = first.path();
  first.flush();
  second.flush();
  const FolderLock turn(first_path);
  const HeldSignals held;
  const TemporaryFolder aside(first_path);
  const std::string earlier = aside.path_of("earlier");
  std::error_code error;
  fs::create_hard_link(first_path, earlier, error);  // there may be no such file, or no links here
  first.commit();
  try {
    second.commit();
  } catch (const Error&) {
    fs::rename(earlier, first_path, error);
    if (error) fs::remove(first_path, error);
    throw;
  }
}

}  // namespace ingot
