// What a shell must know of the command line to complete it.
#pragma once

#include <string>
#include <vector>

namespace ingot::cli {

struct FlagSyntax {
  std::vector<std::string> names;  ///< with their dashes; none for a positional argument
  std::string description;
  bool takes_value = false;
  bool takes_file = false;
  bool is_repeatable = false;
  std::vector<std::string> choices;
};

struct CommandSyntax {
  std::string name;
  std::string description;
  std::vector<FlagSyntax> flags;
  std::vector<CommandSyntax> subcommands;
};

}  // namespace ingot::cli
