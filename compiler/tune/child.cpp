#include "compiler/tune/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"

namespace ingot::tune {
namespace {

[[noreturn]] void fail() { refuse("cannot start a process: {}", errno_text()); }

/// No destructor of the parent's objects may run here, so nothing is thrown out of it.
[[noreturn]] void serve(const std::function<std::string()>& work, int pipe, pid_t parent) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  _exit(write_all(pipe, work()) ? 0 : 1);
}

/// Whether the pipe was read to its end.
bool drain(int pipe, std::string& text, const std::function<bool()>& keep_waiting) {
  constexpr int pause_ms = 50;
  std::array<char, 1 << 16> chunk{};
  while (keep_waiting()) {
    pollfd waiting{pipe, POLLIN, 0};
    if (poll(&waiting, 1, pause_ms) <= 0) continue;
    const ssize_t count = read(pipe, chunk.data(), chunk.size());
    if (count == 0) return true;
    text.append(chunk.data(), std::max<ssize_t>(count, 0));
  }
  return false;
}

}  // namespace

ChildResult run_in_child(const std::function<std::string()>& work,
                         const std::function<bool()>& keep_waiting) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail();
  std::fflush(nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, the child's status is lost
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) serve(work, ends[1], parent);
  close(ends[1]);
  if (child < 0) fail();

  std::string text;
  const bool has_ended = drain(ends[0], text, keep_waiting);
  close(ends[0]);
  if (!has_ended) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (!has_ended) return {ChildResult::End::stopped};
  if (WIFSIGNALED(status)) return {ChildResult::End::crashed, strsignal(WTERMSIG(status))};
  if (WEXITSTATUS(status) != 0)
    return {ChildResult::End::crashed, fmt::format("exit code {}", WEXITSTATUS(status))};
  return {ChildResult::End::done, std::move(text)};
}

}  // namespace ingot::tune
