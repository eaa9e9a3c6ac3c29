#include "cli/depfile.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <vector>

#include "compiler/onnx/external_files.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

[[noreturn]] void refuse_path(const std::string& path, const std::string& cause) {
  throw Error(fmt::format("--depfile cannot name {}: {}", in_quotes(path), cause),
              "rename it, or leave out --depfile");
}

/// As with ~user, archive(member), -llibrary and .IGNORE.
bool means_more_than_a_file(std::string_view path) {
  while (path.starts_with("./")) path.remove_prefix(std::min(path.find_first_not_of('/', 1), path.size()));
  const bool is_special_target =
      path.starts_with('.') && path.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_", 1) == std::string::npos;
  return is_special_target || path.starts_with('~') || path.starts_with("-l") || path.ends_with(')') ||
         path.ends_with(' ');
}

std::string escaped(const std::string& path) {
  if (means_more_than_a_file(path)) refuse_path(path, "Make or Ninja would not read it as a file's name");
  std::string text;
  for (const char character : path) {
    const auto byte = static_cast<unsigned char>(character);
    const auto is_one_of = [&](std::string_view set) { return set.find(character) != std::string::npos; };
    // Make and Ninja would take an escaped colon too, but CMake turns it into a broken makefile.
    if (is_one_of(" #")) {
      text += '\\';
    } else if (character == '$') {
      text += '$';
    } else if (byte < 0x80 && std::isalnum(byte) == 0 && !is_one_of("/._-+,@~!(){}")) {
      refuse_path(path, "build tools share no escape for " + in_quotes({&character, 1}));
    }
    text += character;
  }
  return text;
}

std::vector<std::string> files_read(const CompileCommand& command) {
  std::vector<std::string> files;
  const auto add = [&](const std::vector<std::string>& more) {
    files.insert(files.end(), more.begin(), more.end());
  };
  const CompileFlags& flags = command.compile;
  add({command.model});
  add(external_files_of_model(command.model));
  if (!flags.config.empty()) add({flags.config});
  add(flags.kernels);
  add(flags.link);
  add(flags.tuning_records);
  if (!flags.bind.empty()) add({flags.bind});
  if (flags.bind.ends_with(".pb")) add(external_files_of_tensor(flags.bind));
  return files;
}

}  // namespace

std::string depfile_text(const CompileCommand& command, const std::string& prefix) {
  const std::vector<std::string> files = files_read(command);
  std::string text = fmt::format("{} {}:", escaped(prefix + ".so"), escaped(prefix + ".json"));
  for (const std::string& file : files) text += " \\\n  " + escaped(file);
  text += '\n';
  // With a rule of its own, a file that has gone makes Make compile again instead of stopping.
  for (const std::string& file : files) text += "\n" + escaped(file) + ":\n";
  return text;
}

}  // namespace ingot::cli
