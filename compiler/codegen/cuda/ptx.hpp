#pragma once

#include <string>
#include <vector>

#include "compiler/loop/kernel.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// One PTX module with the kernels that run on a GPU, each with the name and the parameters that library.h
/// gives it. It calls no library. If `llvm_text` is not null, it gets the LLVM module that the PTX came from.
std::string ptx_module(const std::vector<Kernel>& kernels, const Gpu& gpu, std::string* llvm_text);

}  // namespace ingot
