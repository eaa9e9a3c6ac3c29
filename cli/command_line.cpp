// Every flag of every subcommand. This is the only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <climits>
#include <cmath>
#include <memory>

#include "cli/commands/commands.hpp"
#include "cli/commands/options/config.hpp"
#include "cli/output/console.hpp"
#include "compiler/driver/pipeline.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

/// Takes one value each time it is given, so that it never swallows the positional argument.
CLI::Option* add_repeatable(CLI::App& app, const std::string& names, std::vector<std::string>& values,
                            const std::string& value_name, const std::string& description) {
  return app.add_option(names, values, description)->allow_extra_args(false)->option_text(value_name);
}

CLI::Option* add_count(CLI::App& app, const std::string& name, int& value, int most,
                       const std::string& description) {
  return app.add_option(name, value, description)->check(CLI::Range(1, most))->option_text("N");
}

void add_force(CLI::App& app, bool& force) {
  app.add_flag("--force", force, "Replace a file of another kind, but never one that the command reads");
}

void add_flags(CLI::App& app, ShapeFlags& shapes) {
  add_repeatable(app, "--input-shapes", shapes.input_shapes, "SHAPES",
                 "Fix dimensions: \"ids:[1,128] mask:[1,?]\"; ? or -1 leaves one free");
  add_repeatable(app, "--dim", shapes.dims, "NAME=SIZE", "Fix a named dimension everywhere")->delimiter(',');
}

void add_flags(CLI::App& app, TableFlags& table) {
  add_repeatable(app, "--columns", table.columns, "[INPUT=]A,B",
                 "Give an input these columns of a table, in this order");
  app.add_option("--decimal", table.decimal, "A table's decimal mark (default: what its numbers show)")
      ->check(CLI::IsMember({"point", "comma"}))
      ->option_text("point|comma");
}

void add_machine_flags(CLI::App& app, RunnerFlags& runner) {
  add_count(app, "--threads", runner.threads, 1024,
            "CPU threads to use (default: the cores this process may use)");
  app.add_option("--device", runner.device,
                 "cpu, cuda[:N] or cl[:N] (default: what the pair was compiled for)")
      ->option_text("DEVICE");
  add_repeatable(app, "--library", runner.libraries, "FILE", "Take external functions from a shared library");
}

void add_flags(CLI::App& app, RunnerFlags& runner) {
  app.add_option("pair", runner.pair, "PREFIX.json, PREFIX.so or PREFIX")->required()->type_name("");
  app.add_option("--entry", runner.entry, "The entry to run, of a pair that has several")
      ->option_text("NAME");
  add_repeatable(app, "-i,--inputs", runner.inputs, "FILE",
                 "Inputs: .npz, .npy, ONNX .pb, or a .csv with a header");
  add_flags(app, runner.table);
  app.add_option("--fill-mode", runner.fill_mode,
                 "Fill the inputs that no file gives: zeros, ones or random (the default without --inputs)")
      ->check(CLI::IsMember({"zeros", "ones", "random"}))
      ->option_text("MODE");
  add_flags(app, runner.shapes);
  add_machine_flags(app, runner);
  app.add_option("--seed", runner.seed, "Make the model's random operators repeatable")->option_text("N");
  app.add_flag("--skip-checksums", runner.skip_checksums, "Load the pair without checking it for damage");
}

std::vector<CLI::Option*> add_flags(CLI::App& app, CompileFlags& flags) {
  return {
      app.add_option("--config", flags.config, "Take the flags that are not given here from a JSON file")
          ->option_text("FILE"),
      app.add_option("--target", flags.target,
                     "\"llvm\" (this CPU, the default), \"llvm [-mtriple=TRIPLE] -mcpu=CPU[,CPU...]\",\n"
                     "\"llvm -mtriple=wasm32\", which writes PREFIX.wasm and PREFIX.mjs,\n"
                     "\"cuda [-arch=sm_75] [-tensor-cores=none|f16|tf32]\" or\n"
                     "\"opencl [-max-threads=256] [-max-shared-bytes=32768]\"; both take -processors=N")
          ->option_text("TARGET"),
      app.add_option("--weights", flags.weights, "Round the model's float weights to fewer bits")
          ->check(CLI::IsMember(weight_types()))
          ->option_text("f16|int8|int4"),
      app.add_option("--bind", flags.bind, "Turn the inputs that the file names into constants")
          ->option_text("FILE"),
      add_repeatable(app, "--only-output", flags.only_outputs, "NAME",
                     "Compile just what this tensor needs, and make it an output"),
      add_repeatable(app, "--separate-dim", flags.separate_dims, "NAME",
                     "Expect the axes of this name to differ in size"),
      app.add_option("--skip-padding", flags.padding_mask,
                     "Skip the tokens where this input is 0, and give zeros for them")
          ->option_text("MASK"),
      add_repeatable(app, "--overridable", flags.overridable, "NAME",
                     "Let a run replace this large weight, which the model lists as an input"),
      add_repeatable(app, "--cache", flags.caches, "INPUT=OUTPUT",
                     "Have an output continue an input in place, as in 'past.*=present.*'"),
      add_repeatable(app, "--state", flags.states, "INPUT=OUTPUT",
                     "Have the Context feed an output to an input, of any entry, on the next run"),
      add_repeatable(app, "--kernels", flags.kernels, "FILE", "Read custom operators from a kernel file"),
      add_repeatable(app, "--link", flags.link, "FILE",
                     "Link external functions in, from an object file or archive"),
      add_repeatable(app, "--tuning-records", flags.tuning_records, "FILE",
                     "Take the settings that `ingot tune` found"),
      app.add_flag("--checked", flags.checked,
                   "Test unproved accesses, poison buffers and guard their edges"),
      app.add_option("-O,--opt-level", flags.opt_level, "0 is plain unfused loops; the default is 3")
          ->check(CLI::Range(0, 3))
          ->option_text("0..3"),
      app.add_option("--optimize", flags.optimize, "With size, prefer small code and weights to speed")
          ->check(CLI::IsMember({"speed", "size"}))
          ->option_text("speed|size"),
      add_repeatable(app, "--disabled-pass", flags.disabled_passes, "NAME",
                     "Skip a pass: " + join(optimization_names(), ", "))
          ->delimiter(',')
          ->check(CLI::IsMember(optimization_names())),
  };
}

void add_choices(CLI::App& app, QuantizeFlags& flags) {
  app.add_option("--choices", flags.choices, "Quantize as saved, without the samples")->option_text("FILE");
}

void add_flags(CLI::App& app, QuantizeFlags& flags) {
  app.add_option("--quantize", flags.quantize, "Multiply in integers, wherever that is faster")
      ->check(CLI::IsMember({"int8"}))
      ->option_text("int8");
  add_repeatable(app, "--calibration", flags.calibration, "PATH",
                 "Fit --quantize or --weights to the inputs of one call, or to a folder of such files");
  app.add_option("--max-error", flags.max_error,
                 "The most relative error of an output, or share of labels that differ (default: 0.02)")
      ->option_text("E");
  app.add_option("--save-choices", flags.save_choices, "Write what quantizing has chosen")
      ->option_text("FILE");
  add_choices(app, flags);
}

void add_flags(CLI::App& app, CompileCommand& command) {
  app.add_option("model", command.models, "The ONNX file, or several, which each become an entry")
      ->required()
      ->type_name("");
  app.add_option("-o,--output", command.prefix, "Write PREFIX.so and PREFIX.json")
      ->required()
      ->option_text("PREFIX");
  app.add_option("--emit", command.emit, "With static, write PREFIX.a and PREFIX.h, which need no runtime")
      ->check(CLI::IsMember({"pair", "static"}))
      ->option_text("pair|static");
  app.add_option("--depfile", command.depfile, "List the files that were read, for Make or Ninja")
      ->option_text("FILE");
  add_force(app, command.force);
  add_flags(app, command.compile);
  add_flags(app, command.quantize);
  add_flags(app, command.shapes);
  add_repeatable(app, "--dump-code", command.dump_code, "KINDS",
                 "Also write PREFIX.KIND for any of graph,loop,ll,asm,ptx,cl")
      ->delimiter(',')
      ->check(CLI::IsMember({"graph", "loop", "ll", "asm", "ptx", "cl"}));

  add_repeatable(app, "--print-ir-after", command.print_ir_after, "NAME",
                 "Print the graph after import or a pass, or the plan")
      ->delimiter(',')
      ->check(CLI::IsMember(printable_stages()));
  app.add_flag("--print-pass-times", command.print_pass_times, "Print how long each stage took");
  add_repeatable(app, "--explain", command.explain, "NODE",
                 "Say what became of an ONNX node, and why its kernel is not fused further");
}

void add_flags(CLI::App& app, RunCommand& command) {
  add_flags(app, command.runner);
  app.add_option("-o,--outputs", command.outputs,
                 "Write the outputs to an .npz, .csv or .tsv file, or the only one to .npy")
      ->option_text("FILE");
  add_force(app, command.force);
  add_count(app, "--print-top", command.print_top, INT_MAX, "Print each output's N largest elements");
  app.add_flag("--print-time", command.print_time, "Print how long loading and running took");
  app.add_flag("--profile", command.profile, "Run again, and print each kernel's time");
}

void add_flags(CLI::App& app, BenchCommand& command) {
  add_flags(app, command.runner);
  add_count(app, "--repeat", command.repeat, 100'000'000, "Calls to time (default: about a second's worth)");
  app.add_flag("--profile", command.profile,
               "Repeat the calls, and give each kernel's time; on the CPU, also its floor");
  app.add_option("--trace", command.trace, "Write the profile as a trace that Perfetto opens")
      ->option_text("FILE");
  add_force(app, command.force);
  CLI::Option* baseline = app.add_option("--baseline", command.baseline,
                                         "Time another pair too, in turns, and give the slowdown against it")
                              ->option_text("PAIR");
  app.add_option("--max-slowdown", command.max_slowdown, "Exit with 4 if the slowdown is more than this")
      ->check(CLI::Number)
      ->needs(baseline)
      ->option_text("PERCENT");
}

void add_flags(CLI::App& app, InspectCommand& command) {
  CLI::Option* file =
      app.add_option("file", command.paths, "MODEL.onnx or several; or PREFIX.json, PREFIX.so or PREFIX")
          ->type_name("");
  app.add_option("--entry", command.entry, "Describe or draw just this entry of a pair")
      ->needs(file)
      ->option_text("NAME");
  app.add_flag("--operators", command.operators, "List the operators that Ingot supports, as Markdown")
      ->excludes(file);
  CLI::Option* dot =
      app.add_flag("--dot", command.dot, "Draw a compiled model's kernels in Graphviz's language")
          ->needs(file);
  app.add_flag("--svg", command.svg, "Draw them as SVG, with Graphviz's dot")->needs(file)->excludes(dot);
  app.add_option("-o,--output", command.drawing, "Write the drawing to a file")
      ->needs(file)
      ->option_text("FILE");
  add_force(app, command.force);
  add_repeatable(app, "--kernels", command.kernels, "FILE",
                 "Count the custom operators of a kernel file as supported");
}

void add_flags(CLI::App& app, VerifyCommand& command) {
  add_flags(app, command.runner);
  app.get_option("pair")->description(
      "PREFIX.json, PREFIX.so or PREFIX; or MODEL.onnx, to hold it against -O0 on this CPU");
  CLI::Option* expected = add_repeatable(app, "--expected", command.expected, "FILE",
                                         "A pair's expected outputs: .npz, .npy or ONNX .pb");
  app.add_flag("--all-outputs", command.all_outputs, "Refuse an output that has no expected array")
      ->needs(expected);
  for (CLI::Option* option : add_flags(app, command.compile)) option->excludes(expected);
  app.add_option("--rtol", command.rtol, "Relative tolerance (default: 1e-4, or 1e-2 for 16-bit floats)")
      ->option_text("R");
  app.add_option("--atol", command.atol,
                 "Absolute tolerance (the same defaults; for a model, times each tensor's magnitude)")
      ->option_text("A");
}

void add_flags(CLI::App& app, TuneCommand& command) {
  app.add_option("model", command.model, "The ONNX file")->required()->type_name("");
  app.add_option("-o,--output", command.records, "Add the records to this file, and resume from those in it")
      ->required()
      ->option_text("FILE");
  add_force(app, command.force);
  app.add_option("--budget", command.budget, "How long to search (default: 300)")
      ->check(CLI::Range(0.001, 1e7))
      ->option_text("SECONDS");
  add_flags(app, command.compile);
  add_choices(app, command.quantize);
  add_flags(app, command.shapes);
  add_repeatable(app, "-i,--inputs", command.inputs, "FILE",
                 "The inputs of one typical call (default: random ones)");
  add_flags(app, command.runner.table);
  add_repeatable(app, "--typical-shapes", command.typical_shapes, "SHAPES",
                 "The shapes of one typical call, for dimensions that stay free: \"ids:[1,128]\"");
  add_machine_flags(app, command.runner);
}

void add_flags(CLI::App& app, CacheCommand& command) {
  app.add_option("action", command.action, "List the compiled models, or remove them all")
      ->required()
      ->check(CLI::IsMember({"list", "clear"}));
}

void add_flags(CLI::App& app, CompletionCommand& command) {
  app.add_option("shell", command.shell, "The shell to write it for")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}));
}

/// Gives each flag that was not typed its value in the file, through the flag's own checks.
void apply_config(CLI::App& app, const std::string& path, ShapeFlags& shapes) {
  if (app.count("--config") == 0) return;
  const Config config = read_config(path);
  shapes.defaults = config.shapes;
  for (const auto& [flag, values] : config.settings) {
    CLI::Option* option = app.get_option_no_throw("--" + flag);  // verify has no --dump-code
    if (option == nullptr || option->count() != 0) continue;
    try {
      option->add_result(values)->run_callback();
    } catch (const CLI::ParseError& error) {
      refuse("{}: {}", path, error.what());
    }
  }
}

FlagSyntax syntax_of(const CLI::Option& option) {
  FlagSyntax flag{.description = option.get_description(),
                  .takes_value = option.get_items_expected_max() > 0,
                  .is_repeatable = option.get_items_expected_max() > 1};
  std::ranges::replace(flag.description, '\n', ' ');
  for (const std::string& name : option.get_snames()) flag.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) flag.names.push_back("--" + name);
  const std::string type = option.get_type_name();  // ends in "{a,b}" if IsMember checks it
  if (const size_t brace = type.find('{'); brace != std::string::npos) {
    flag.choices = CLI::detail::split(type.substr(brace + 1, type.size() - brace - 2), ',');
  }
  const std::string& value = option.get_option_text();
  flag.takes_file = flag.names.empty()
                        ? flag.choices.empty()
                        : value == "FILE" || value == "PATH" || value == "PAIR" || value == "PREFIX";
  return flag;
}

CommandSyntax syntax_of(const CLI::App& app) {
  CommandSyntax command{.name = app.get_name(), .description = app.get_description()};
  for (const CLI::Option* option : app.get_options()) command.flags.push_back(syntax_of(*option));
  for (const CLI::App* subcommand : app.get_subcommands({}))
    command.subcommands.push_back(syntax_of(*subcommand));
  return command;
}

// What a command needs beyond its typed flags.
void finish(CLI::App& /*app*/, auto& /*command*/) {}
void finish(CLI::App& app, CompileCommand& command) {
  const QuantizeFlags typed = command.quantize;
  apply_config(app, command.compile.config, command.shapes);
  if (typed.choices.empty()) return;
  // So CI can rebuild with the config file that made the choices.
  command.quantize.calibration = typed.calibration;
  command.quantize.save_choices = typed.save_choices;
}
void finish(CLI::App& app, VerifyCommand& command) {
  apply_config(app, command.compile.config, command.runner.shapes);
}
void finish(CLI::App& app, TuneCommand& command) {
  if (std::isnan(command.budget)) throw UsageError("--budget must be a number of seconds");
  apply_config(app, command.compile.config, command.shapes);
}
void finish(CLI::App& app, CompletionCommand& command) { command.program = syntax_of(*app.get_parent()); }

/// Parsing a command line that names this subcommand runs it, and sets `exit_code`.
template <class Command>
void add_subcommand(CLI::App& program, ExitCode& exit_code, const std::string& name,
                    const std::string& description, const std::string& example) {
  const auto command = std::make_shared<Command>();
  const auto output = std::make_shared<OutputFlags>();
  CLI::App& app = *program.add_subcommand(name, description);
  app.footer("Example:\n  " + example);
  add_flags(app, *command);
  app.add_flag("--json", output->json, "Print the result as JSON");
  app.add_flag("-v,--verbose", output->verbose, "Log each step");
  app.add_flag("-q,--quiet", output->quiet, "Log only errors");
  app.callback([command, output, &app, &exit_code] {
    if (output->verbose) show_steps();
    if (output->quiet) show_only_errors();
    finish(app, *command);
    exit_code = execute(*command, *output);
  });
}

}  // namespace

ExitCode run_command_line(int argc, const char* const* argv) {
  CLI::App program("Ingot compiles an ONNX model into a shared library and a JSON graph, and runs the pair.",
                   "ingot");
  const auto version = [&] { return version_text(program.count("--json") != 0); };
  program.set_version_flag("--version", version, "Print the versions of Ingot and of its formats");
  program.add_flag("--json")->description("Print them as JSON")->needs("--version");
  program.require_subcommand(0, 1);
  program.footer(
      "Example:\n  ingot compile model.onnx -o model\n  ingot run model.json -i in.npz -o out.npz");

  ExitCode code = ExitCode::done;
  add_subcommand<CompileCommand>(
      program, code, "compile", "Compile an ONNX model into PREFIX.so and PREFIX.json",
      "ingot compile resnet18.onnx -o resnet18 --dim batch=1\n"
      "  ingot compile resnet18.onnx -o resnet18 --quantize int8 --calibration samples/\n"
      "  ingot compile encoder.onnx decoder.onnx -o pipeline --state memory=encoded\n"
      "  ingot compile resnet18.onnx -o resnet18 --target \"cuda -arch=sm_80\"");
  add_subcommand<RunCommand>(program, code, "run", "Run a compiled model once",
                             "ingot run resnet18.json -i image.npy -o logits.npz --print-top 5\n"
                             "  ingot run churn.json -i customers.csv -o scores.csv");
  add_subcommand<BenchCommand>(program, code, "bench", "Time a compiled model",
                               "ingot bench resnet18.json --threads 2 --repeat 100 --profile");
  add_subcommand<InspectCommand>(program, code, "inspect", "Describe an ONNX model or a compiled one",
                                 "ingot inspect resnet18.onnx\n"
                                 "  ingot inspect resnet18.json --svg -o resnet18.svg");
  add_subcommand<VerifyCommand>(program, code, "verify",
                                "Compare a pair with expected outputs, or an optimised model with -O0",
                                "ingot verify resnet18.json --inputs in.npz --expected out.npz\n"
                                "  ingot verify resnet18.onnx --dim batch=1 --target opencl");
  add_subcommand<TuneCommand>(program, code, "tune",
                              "Search for the settings with which a model runs fastest here",
                              "ingot tune resnet18.onnx --budget 300 -o resnet18.jsonl\n"
                              "  ingot compile resnet18.onnx -o resnet18 --tuning-records resnet18.jsonl");
  add_subcommand<CacheCommand>(program, code, "cache", "List or clear the models that Python has compiled",
                               "ingot cache list\n  ingot cache clear");
  add_subcommand<CompletionCommand>(program, code, "completion",
                                    "Print a script that completes ingot's command lines",
                                    "source <(ingot completion bash)");
  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    program.exit(request);
    return ExitCode::done;
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = program.get_subcommands();
    const std::string command = chosen.empty() ? "ingot" : "ingot " + chosen.front()->get_name();
    throw UsageError(error.what(), "see `" + command + " --help`");
  }
  if (program.get_subcommands().empty()) throw UsageError("no subcommand was given", "see `ingot --help`");
  return code;
}

}  // namespace ingot::cli
