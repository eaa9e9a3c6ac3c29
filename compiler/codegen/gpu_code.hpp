// From the kernels that run on a GPU to the text that its driver compiles.
#pragma once

#include "compiler/codegen/cuda/ptx.hpp"
#include "compiler/codegen/opencl/source.hpp"

namespace ingot {

struct GpuCode {
  std::string language;  ///< "ptx" or "cl"
  std::string text;      ///< empty if no kernel runs on the GPU
  std::string llvm_text;
};

inline std::string language_of(const Gpu& gpu) { return gpu.api == Gpu::Api::cuda ? "ptx" : "cl"; }

inline GpuCode compile_gpu_code(const std::vector<Kernel>& kernels, const KeyParameters& keys, const Gpu& gpu,
                                bool keeps_llvm_text) {
  const bool is_cuda = gpu.api == Gpu::Api::cuda;
  GpuCode code{language_of(gpu)};
  if (std::ranges::any_of(kernels, &Kernel::is_on_gpu)) {
    code.text = is_cuda ? ptx_module(kernels, keys, gpu, keeps_llvm_text ? &code.llvm_text : nullptr)
                        : opencl_source(kernels);
  }
  return code;
}

}  // namespace ingot
