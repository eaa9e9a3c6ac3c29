// ingot verify MODEL.onnx
#include "cli/verify_model.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/console.hpp"

namespace ingot::cli {
namespace {

class TemporaryFolder {
 public:
  TemporaryFolder() {
    const char* parent = std::getenv("TMPDIR");
    path_ = fmt::format("{}/ingot-XXXXXX", parent != nullptr && *parent != '\0' ? parent : "/tmp");
    if (mkdtemp(path_.data()) == nullptr) {
      throw Error(fmt::format("cannot create {}: {}", path_, std::strerror(errno)), "set TMPDIR to a folder");
    }
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Compiles the model into `folder`, and gives the flags that run it.
RunnerFlags build(const VerifyCommand& command, const CompileOptions& options,
                  const TemporaryFolder& folder) {
  log_step(fmt::format("compiling {} at -O{}", command.runner.pair, options.opt_level));
  RunnerFlags flags = command.runner;
  flags.pair = folder.path() + "/model";
  flags.shapes = {};  // they are compiled in
  flags.seed = flags.seed.value_or(0);
  compile(command.runner.pair, flags.pair, options);
  return flags;
}

std::vector<Verdict> against_reference(const VerifyCommand& command, CompileOptions options) {
  const TemporaryFolder optimised_folder;
  Runner optimised(build(command, options, optimised_folder));
  optimised.run();

  options.opt_level = 0;
  options.disabled_passes.clear();
  const TemporaryFolder reference_folder;
  if (optimised.is_on_gpu()) options.target = "llvm";
  RunnerFlags on_cpu = build(command, options, reference_folder);
  on_cpu.device.clear();
  Runner reference(on_cpu);
  reference.run();

  const std::vector<NamedTensor> expected = reference.outputs();
  std::vector<Verdict> verdicts;
  for (const auto& [name, actual] : optimised.outputs()) {
    const Tensor& wanted = expected[verdicts.size()].tensor;
    // Sums in another order err in proportion to their terms, even where those cancel.
    const double usual = usual_tolerance(wanted.dtype());
    const Tolerance tolerance{command.rtol.value_or(usual), command.atol.value_or(usual * magnitude(wanted))};
    verdicts.push_back({name, compare(actual, wanted, tolerance)});
  }
  return verdicts;
}

std::optional<Verdict> first_difference(const std::vector<Verdict>& verdicts) {
  const auto found = std::ranges::find_if_not(verdicts, &Comparison::matches, &Verdict::comparison);
  return found == verdicts.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

Findings verify_model(const VerifyCommand& command) {
  CompileOptions options = compile_options(command.runner.pair, command.compile, command.runner.shapes);
  Findings findings{.outputs = against_reference(command, options)};
  const std::optional<Verdict> output = first_difference(findings.outputs);
  if (!output) return findings;

  // Only now, because a tensor that is an output is fused and laid out differently.
  options.import.exposes_intermediates = true;
  try {
    findings.first = first_difference(against_reference(command, options));
    if (!findings.first) log_warning("the difference vanishes when every tensor is an output");
  } catch (const std::runtime_error& error) {
    log_warning(fmt::format("cannot compare the tensors before the outputs: {}", error.what()));
  }
  if (!findings.first) findings.first = output;
  return findings;
}

}  // namespace ingot::cli
