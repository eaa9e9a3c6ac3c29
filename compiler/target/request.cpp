#include "compiler/target/request.hpp"

#include <array>
#include <bit>
#include <map>
#include <sstream>

#include "compiler/support/error.hpp"
#include "compiler/support/number_text.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

constexpr auto tensor_core_names = std::to_array<std::string_view>({"none", "f16", "tf32"});

struct Architecture {
  int compute_capability;
  int ptx_version;
  int processors;  ///< of a typical card
};
constexpr auto architectures = std::to_array<Architecture>({{50, 60, 16},
                                                            {52, 60, 24},
                                                            {53, 60, 2},
                                                            {60, 60, 56},
                                                            {61, 60, 28},
                                                            {62, 60, 2},
                                                            {70, 60, 80},
                                                            {72, 61, 8},
                                                            {75, 63, 40},
                                                            {80, 70, 108},
                                                            {86, 71, 72},
                                                            {87, 74, 16},
                                                            {89, 78, 76},
                                                            {90, 78, 132}});

/// The words of the form -key=value. Each is taken out as it is understood.
class Options {
 public:
  explicit Options(std::istream& words) {
    for (std::string word; words >> word;) words_[word.substr(0, word.find('=') + 1)] = word;
  }

  std::string take(const std::string& key, const std::string& otherwise = {}) {
    known_.push_back(key);
    const auto word = words_.extract(key + "=");
    return word ? word.mapped().substr(key.size() + 1) : otherwise;
  }

  int64_t take_number(const std::string& key, int64_t otherwise, int64_t least) {
    constexpr int64_t most = 1 << 30;
    const std::string text = take(key, std::to_string(otherwise));
    const int64_t number = number_in<int64_t>(text).value_or(0);
    if (number < least || number > most)
      refuse("{} is {}, but must be a number from {} to {}", key, in_quotes(text), least, most);
    return number;
  }

  void refuse_the_rest() const {
    if (words_.empty()) return;
    throw Error(
        fmt::format("the target option {} is unknown", in_quotes(words_.begin()->second)),
        "this target takes " + join(known_, ", ", [](const std::string& key) { return key + "=..."; }));
  }

 private:
  std::map<std::string, std::string> words_;
  std::vector<std::string> known_;
};

Architecture architecture_named(const std::string& name) {
  const int64_t number = name.starts_with("sm_") ? number_in<int64_t>(name.substr(3)).value_or(0) : 0;
  constexpr int64_t first_unknown_generation = 100;
  if (number >= first_unknown_generation)
    return architectures.back();  // a driver compiles older PTX for a newer GPU
  const auto* found = std::ranges::find(architectures, number, &Architecture::compute_capability);
  if (found == architectures.end()) {
    throw Error(fmt::format("{} is not a known CUDA architecture", in_quotes(name)),
                "write it as in -arch=sm_90");
  }
  return *found;
}

Gpu cuda_gpu(Options& options) {
  const Architecture architecture = architecture_named(options.take("-arch", "sm_75"));
  const std::string wish = options.take("-tensor-cores", "none");
  const auto* choice = std::ranges::find(tensor_core_names, wish);
  if (choice == tensor_core_names.end())
    refuse("-tensor-cores is {}, but must be none, f16 or tf32", in_quotes(wish));
  if (wish != "none" && architecture.compute_capability < 80)
    refuse("-tensor-cores={} needs -arch=sm_80 or later", wish);
  return {.api = Gpu::Api::cuda,
          .compute_capability = architecture.compute_capability,
          .ptx_version = architecture.ptx_version,
          .tensor_cores = static_cast<Gpu::TensorCores>(choice - tensor_core_names.begin()),
          .shared_bytes = (architecture.compute_capability >= 80 ? 96 : 48)
                          << 10,  // that all later ones have too
          .processors = options.take_number("-processors", architecture.processors, 1)};
}

/// By default, the shared memory that OpenCL 1.2 promises and the block size that nearly all GPUs allow.
Gpu opencl_gpu(Options& options) {
  return {.api = Gpu::Api::opencl,
          .most_threads =
              static_cast<int64_t>(std::bit_floor<uint64_t>(options.take_number("-max-threads", 256, 16))),
          .shared_bytes = options.take_number("-max-shared-bytes", 32 << 10, 8 << 10),
          .processors = options.take_number("-processors", 32, 1)};
}

}  // namespace

TargetRequest parse_target_request(const std::string& text) {
  std::istringstream words(text);
  std::string kind;
  words >> kind;
  if (kind != "llvm" && kind != "cuda" && kind != "opencl") {
    throw Error(
        fmt::format("the target {} is not supported", in_quotes(text)),
        R"(for example "llvm", "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76", "cuda -arch=sm_90" or "opencl")");
  }
  Options options(words);
  TargetRequest request{options.take("-mtriple"), options.take("-mcpu"), options.take("-mattr")};
  if (kind != "llvm") request.gpu = kind == "cuda" ? cuda_gpu(options) : opencl_gpu(options);
  if (kind == "llvm") request.lowered_cpu = options.take("-lower-to");
  if (kind == "llvm") request.float_abi = options.take("-mfloat-abi");
  options.refuse_the_rest();
  return request;
}

std::string_view name_of(Gpu::TensorCores tensor_cores) {
  return tensor_core_names[static_cast<size_t>(tensor_cores)];
}

}  // namespace ingot
