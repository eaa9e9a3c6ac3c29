// Whole subcommands on a fixture pair.
#include <unistd.h>

#include <array>
#include <cstdio>

#include "cli/commands/commands.hpp"
#include "cli/tensors/tensor_file.hpp"
#include "tests/cli/arrays.hpp"
#include "tests/runtime/fixture/pair.hpp"

namespace ingot::testing {
namespace {

using namespace cli;
using doctest::Contains;

class StdoutRedirect {
 public:
  explicit StdoutRedirect(const std::string& path) {
    std::fflush(stdout);
    std::FILE* file = std::fopen(path.c_str(), "we");
    REQUIRE(file != nullptr);
    dup2(fileno(file), STDOUT_FILENO);
    std::fclose(file);
  }
  StdoutRedirect(const StdoutRedirect&) = delete;
  StdoutRedirect& operator=(const StdoutRedirect&) = delete;
  ~StdoutRedirect() {
    std::fflush(stdout);
    dup2(original_, STDOUT_FILENO);
    close(original_);
  }

 private:
  int original_ = dup(STDOUT_FILENO);
};

struct Shell {
  /// What the command prints. It must exit with `expected`.
  [[nodiscard]] doctest::String ingot(const std::vector<std::string>& words,
                                      ExitCode expected = ExitCode::done) const {
    std::vector<const char*> argv{"ingot"};
    for (const std::string& word : words) argv.push_back(word.c_str());
    const ExitCode code = [&] {
      const StdoutRedirect redirect(folder.path("stdout"));
      return run_command_line(static_cast<int>(argv.size()), argv.data());
    }();
    CHECK(code == expected);
    return contents_of(folder.path("stdout")).c_str();
  }

  [[nodiscard]] std::string save_row(const std::string& name, const Reals& values) const {
    OutputFiles outputs;
    write_tensor_file(claim_tensor_file(outputs, folder.path(name)),
                      std::array{NamedTensor{"", array_of(DType::float64, values).reshaped({1, 4})}});
    return folder.path(name);
  }

  TemporaryFolder folder;
  Pair pair;
};

}  // namespace

TEST_CASE_FIXTURE(Shell, "run prints the largest elements and writes the outputs") {
  const std::string input = save_row("x.npy", {5, 1, 3, 0});
  const std::array outputs{folder.path("y.npz")};
  CHECK(ingot({"run", "-i", input, pair.prefix(), "-o", outputs[0], "--print-top", "2"}) ==
        "y: float32 [1, 4]\n  index  value\n      2  9\n      0  5\n");
  CHECK(reals_of(open_tensor_files(outputs).at(0).load()) == Reals{5, 2, 9, 0});
  CHECK(ingot({"run", pair.graph(), "-i", input, "--profile"}) == Contains("/scale/Mul"));
}

TEST_CASE_FIXTURE(Shell, "bench times the calls that it is asked for") {
  const doctest::String report =
      ingot({"bench", pair.graph(), "--dim", "n=2", "--repeat", "7", "--threads", "1", "--json"});
  for (const char* part :
       {"median_ms", "min_ms", "p99_ms", "load_ms", R"("repeat": 7, "device": "cpu", "threads": 1)"}) {
    CHECK(report == Contains(part));
  }
}

TEST_CASE_FIXTURE(Shell, "verify tells a match from a difference") {
  const auto verify = [&](const std::string& atol, ExitCode code) {
    return ingot({"verify", pair.graph(), "--fill-mode", "ones", "--dim", "n=1", "--atol", atol, "--expected",
                  save_row("y.npy", {1, 2, 3.5, 4})},
                 code);
  };
  CHECK(verify("0.5", ExitCode::done) == Contains("matches"));
  CHECK(verify("0.4", ExitCode::different) == Contains("at [0, 2]: expected 3.5, got 3"));
}

TEST_CASE_FIXTURE(Shell, "inspect describes a pair that this machine cannot run") {
  pair.write({R"({"target": {"features": ["avx1024"]}})"});
  const doctest::String report = ingot({"inspect", pair.prefix(), "--json"});
  CHECK(report == Contains(R"("inputs": [{"name": "x", "dtype": "float32", "shape": ["n", 4]}])"));
  CHECK(report == Contains(R"("kernel_calls": 1, "arena_bytes": 64)"));
}

TEST_CASE_FIXTURE(Shell, "every subcommand's help has an example") {
  for (const std::string name : {"compile", "run", "bench", "inspect", "verify"}) {
    CHECK(ingot({name, "--help"}) == Contains(("Example:\n  ingot " + name).c_str()));
  }
}

TEST_CASE_FIXTURE(Shell, "wrong usage is told apart from a refusal") {
  CHECK_THROWS_AS((void)ingot({}), UsageError);
  CHECK_THROWS_AS((void)ingot({"compile", "model.onnx", "-o", "model", "-O4"}), UsageError);
  CHECK_THROWS_AS((void)ingot({"run", pair.graph(), "--threads", "0"}), UsageError);
  CHECK_THROWS_AS((void)ingot({"run", pair.graph(), "--device", "tpu"}), UsageError);
  CHECK_FAILS(ingot({"run", pair.graph(), "--device", "cuda"}),
              "compiled for the CPU and cannot run on cuda:0");
  CHECK_FAILS(ingot({"run", folder.path("model.onnx")}), "is not a compiled model");
}

}  // namespace ingot::testing
