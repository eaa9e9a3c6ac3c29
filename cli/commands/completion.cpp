// ingot completion
#include "cli/commands/commands.hpp"
#include "cli/output/console.hpp"
#include "cli/output/json.hpp"

namespace ingot::cli {
namespace {

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    result += letter;
  }
  return result;
}

/// One word, in zsh and in fish.
std::string word(std::string_view text) { return '"' + escaped(text, "\\\"$") + '"'; }

std::string bash_reply(const FlagSyntax& flag) {
  if (flag.takes_file) return "compopt -o default";
  return flag.choices.empty() ? ":" : fmt::format("words='{}'", join(flag.choices, " "));
}

std::string bash_branch(const CommandSyntax& command, std::string_view pattern) {
  std::string values;
  std::vector<std::string> names;
  FlagSyntax positional;
  for (const CommandSyntax& subcommand : command.subcommands) positional.choices.push_back(subcommand.name);
  for (const FlagSyntax& flag : command.flags) {
    names.insert(names.end(), flag.names.begin(), flag.names.end());
    if (flag.names.empty()) {
      positional = flag;
    } else if (flag.takes_value) {
      values += fmt::format("        {}) {} ;;\n", join(flag.names, " | "), bash_reply(flag));
    }
  }
  return fmt::format(R"(    {})
      case $previous in
{}        *) if [[ $current == -* ]]; then words='{}'; else {}; fi ;;
      esac ;;
)",
                     pattern, values, join(names, " "), bash_reply(positional));
}

std::string bash_script(const CommandSyntax& program) {
  const auto branch = [](const CommandSyntax& command) { return bash_branch(command, command.name); };
  return fmt::format(R"sh(# shellcheck shell=bash
_ingot() {{
  local current=$2 previous=$3 subcommand='' words=''
  ((COMP_CWORD > 1)) && subcommand=${{COMP_WORDS[1]}}
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}} # bash splits --flag=value in three
  case $subcommand in
{}{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -F _ingot ingot
)sh",
                     join(program.subcommands, "", branch), bash_branch(program, "''"));
}

/// The flag's specifications for _arguments, each on a continued line.
std::string zsh_specs(const FlagSyntax& flag) {
  std::string value;
  if (flag.takes_value) value = flag.takes_file ? ":file:_files" : ":value: ";
  if (!flag.choices.empty()) value = fmt::format(":value:({})", join(flag.choices, " "));
  constexpr std::string_view line = " \\\n      {}";
  if (flag.names.empty()) return fmt::format(line, word(value));
  return join(flag.names, "", [&](const std::string& name) {
    const bool takes_equals = flag.takes_value && name.starts_with("--");
    return fmt::format(
        line, word(fmt::format("{}{}{}[{}]{}", flag.is_repeatable ? "*" : "", name, takes_equals ? "=" : "",
                               escaped(flag.description, "[]"), value)));
  });
}

std::string zsh_script(const CommandSyntax& program) {
  const auto entry = [](const CommandSyntax& command) {
    return fmt::format("    {}\n", word(command.name + ':' + command.description));
  };
  const auto branch = [](const CommandSyntax& command) {
    return fmt::format("    {}) _arguments{} ;;\n", command.name, join(command.flags, "", zsh_specs));
  };
  return fmt::format(R"sh(#compdef ingot
_ingot() {{
  local -a subcommands=(
{}  )
  if ((CURRENT == 2)); then
    _describe subcommand subcommands || _arguments{}
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _ingot ]]; then _ingot "$@"; else compdef _ingot ingot; fi
)sh",
                     join(program.subcommands, "", entry), join(program.flags, "", zsh_specs),
                     join(program.subcommands, "", branch));
}

std::string fish_lines(const CommandSyntax& command, const std::string& condition) {
  const std::string start = "complete -c ingot -n " + word(condition);
  std::string lines;
  for (const FlagSyntax& flag : command.flags) {
    lines += start;
    for (const std::string& name : flag.names) {
      lines += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    }
    if (flag.takes_value && !flag.names.empty()) lines += " -r";
    if (flag.takes_value) lines += flag.takes_file ? " -F" : " -f";
    if (!flag.choices.empty()) lines += " -a " + word(join(flag.choices, " "));
    lines += " -d " + word(flag.description) + '\n';
  }
  for (const CommandSyntax& subcommand : command.subcommands) {
    lines += fmt::format("{} -f -a {} -d {}\n", start, subcommand.name, word(subcommand.description));
    lines += fish_lines(subcommand, "__fish_seen_subcommand_from " + subcommand.name);
  }
  return lines;
}

std::string script_for(std::string_view shell, const CommandSyntax& program) {
  if (shell == "bash") return bash_script(program);
  return shell == "zsh" ? zsh_script(program) : fish_lines(program, "__fish_use_subcommand");
}

}  // namespace

ExitCode execute(const CompletionCommand& command, const OutputFlags& output) {
  const std::string script = script_for(command.shell, command.program);
  if (output.json) {
    print_json({{"script", script}});
  } else {
    print_result(script);
  }
  return ExitCode::done;
}

}  // namespace ingot::cli
