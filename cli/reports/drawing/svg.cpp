// Runs Graphviz's `dot`. Its input and output are unnamed files, so neither side can block the other.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "cli/reports/drawing/diagram.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"

namespace ingot::cli {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

[[noreturn]] void fail(int error) { refuse("cannot run Graphviz's dot: {}", errno_text(error)); }

File temporary_file(std::string_view content) {
  File file(std::tmpfile(), std::fclose);
  if (!file || std::fwrite(content.data(), 1, content.size(), file.get()) != content.size() ||
      std::fflush(file.get()) != 0 || lseek(fileno(file.get()), 0, SEEK_SET) != 0) {
    fail(errno);
  }
  return file;
}

std::string content_of(const File& file) {
  const int descriptor = fileno(file.get());
  const off_t size = lseek(descriptor, 0, SEEK_END);
  if (size < 0) fail(errno);
  std::string content(size, '\0');
  if (pread(descriptor, content.data(), content.size(), 0) != size) fail(errno);
  return content;
}

pid_t start_dot(const File& input, const File& output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(input.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(output.get()), STDOUT_FILENO);
  std::string program = "dot";
  std::string format = "-Tsvg";
  const std::array<char*, 3> words{program.data(), format.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) {
    throw Error(
        "--svg needs Graphviz's dot, which is not on the PATH",
        "install it, on Debian with `apt-get install graphviz`, or write --dot and lay it out elsewhere");
  }
  if (error != 0) fail(error);
  return child;
}

}  // namespace

std::string svg_of(const std::string& dot) {
  const File output = temporary_file("");
  const pid_t child = start_dot(temporary_file(dot), output);
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) fail(errno);
  }
  if (status != 0) throw Error("Graphviz's dot could not lay out the graph", "--dot gives its input");
  return content_of(output);
}

}  // namespace ingot::cli
