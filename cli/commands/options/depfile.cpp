#include "cli/commands/options/compile_flags.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>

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

/// Its first line names a compiled model's two files, which that of a makefile or of another tool's depfile
/// does not.
bool is_depfile(std::string_view text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  return std::ranges::any_of(output_formats, [&](const OutputFormat& format) {
    const auto [first, second] = format.extensions;
    return line.ends_with(fmt::format("{}: \\", second)) &&
           line.find(fmt::format("{} ", first)) != std::string_view::npos;
  });
}

}  // namespace

const FileKind depfile_kind{"a depfile of Ingot's", is_depfile};

std::string depfile_text(const std::vector<Destination>& written, const std::vector<std::string>& files) {
  std::string text = join(written, " ", [](const Destination& file) { return escaped(file.path()); }) + ":";
  for (const std::string& file : files) text += " \\\n  " + escaped(file);
  text += '\n';
  // With a rule of its own, a file that has gone makes Make compile again instead of stopping.
  for (const std::string& file : files) text += "\n" + escaped(file) + ":\n";
  return text;
}

}  // namespace ingot::cli
