// The subcommands. Each is its flags, as command_line.cpp parsed them, and one function.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands/options/compile_flags.hpp"
#include "cli/commands/options/quantize_flags.hpp"
#include "cli/output/exit_code.hpp"
#include "cli/running/runner.hpp"
#include "cli/running/shape_flags.hpp"

namespace ingot::cli {

struct OutputFlags {
  bool json = false;
  bool verbose = false;
  bool quiet = false;
};

struct CompileCommand {
  std::vector<std::string> models;
  std::string prefix;
  std::string emit;
  std::string depfile;
  bool force = false;
  CompileFlags compile;
  QuantizeFlags quantize;
  ShapeFlags shapes;
  std::vector<std::string> dump_code;
  std::vector<std::string> print_ir_after;
  bool print_pass_times = false;
  std::vector<std::string> explain;
};

struct RunCommand {
  RunnerFlags runner;
  std::string outputs;
  bool force = false;
  int print_top = 0;
  bool print_time = false;
  bool profile = false;
};

struct BenchCommand {
  RunnerFlags runner;
  int repeat = 0;  ///< 0 repeats for about a second
  bool profile = false;
  std::string trace;
  bool force = false;
  std::optional<std::string> baseline;
  std::optional<double> max_slowdown;  ///< in percent
};

struct InspectCommand {
  std::vector<std::string> paths;  ///< several only of ONNX files
  std::optional<std::string> entry;
  bool operators = false;
  bool dot = false;
  bool svg = false;
  std::string drawing;  ///< the file for either
  bool force = false;
  std::vector<std::string> kernels;
};

struct VerifyCommand {
  RunnerFlags runner;  ///< with nothing expected, its `pair` is an ONNX file
  CompileFlags compile;
  std::vector<std::string> expected;
  bool all_outputs = false;
  std::optional<double> rtol;
  std::optional<double> atol;
};

struct TuneCommand {
  std::string model;
  std::string records;
  bool force = false;
  double budget = 300;  ///< seconds
  CompileFlags compile;
  QuantizeFlags quantize;  ///< only its saved choices
  ShapeFlags shapes;
  std::vector<std::string> inputs;
  std::vector<std::string> typical_shapes;
  RunnerFlags runner;  ///< what to run on
};

struct CacheCommand {
  std::string action;  ///< "list" or "clear"
};

struct FlagSyntax {
  std::vector<std::string> names;  ///< with their dashes; none for a positional argument
  std::string description;
  bool takes_value = false;
  bool takes_file = false;
  bool is_repeatable = false;
  std::vector<std::string> choices;
};

/// What a shell must know of the command line to complete it.
struct CommandSyntax {
  std::string name;
  std::string description;
  std::vector<FlagSyntax> flags;
  std::vector<CommandSyntax> subcommands;
};

struct CompletionCommand {
  std::string shell;
  CommandSyntax program;
};

ExitCode execute(const CompileCommand& command, const OutputFlags& output);
ExitCode execute(const RunCommand& command, const OutputFlags& output);
ExitCode execute(const BenchCommand& command, const OutputFlags& output);
ExitCode execute(const InspectCommand& command, const OutputFlags& output);
ExitCode execute(const VerifyCommand& command, const OutputFlags& output);
ExitCode execute(const TuneCommand& command, const OutputFlags& output);
ExitCode execute(const CacheCommand& command, const OutputFlags& output);
ExitCode execute(const CompletionCommand& command, const OutputFlags& output);

/// Parses the arguments and runs the subcommand that they name.
ExitCode run_command_line(int argc, const char* const* argv);

/// Ingot's version, and that of each format that it reads or writes.
std::string version_text(bool as_json);

}  // namespace ingot::cli
