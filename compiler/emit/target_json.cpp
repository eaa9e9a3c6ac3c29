#include "compiler/emit/target_json.hpp"

#include <nlohmann/json.hpp>

#include "compiler/codegen/opencl/source.hpp"
#include "compiler/target/request.hpp"

namespace ingot {

nlohmann::json target_json(const Target& target, const Program& program) {
  nlohmann::json json{{"kind", "llvm"},
                      {"triple", target.triple},
                      {"arch", target.arch},
                      {"cpu", target.cpu},
                      {"features", target.features}};
  if (!target.gpu) return json;
  if (target.gpu->api == Gpu::Api::cuda) {
    json["kind"] = "cuda";
    json["gpu"] = {{"compute_capability", target.gpu->compute_capability},
                   {"ptx_version", target.gpu->ptx_version},
                   {"tensor_cores", name_of(target.gpu->tensor_cores)}};
  } else {
    json["kind"] = "opencl";
    json["gpu"]["needs_float64"] = std::ranges::any_of(
        program.kernels, [](const Kernel& kernel) { return kernel.is_on_gpu() && uses_float64(kernel); });
  }
  return json;
}

}  // namespace ingot
