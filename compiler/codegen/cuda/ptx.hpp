#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The sizes that are random keys, each as its kernel's name and its position.
using KeyParameters = std::set<std::pair<std::string, size_t>>;

/// One PTX module with the kernels that run on a GPU, each with the name and the parameters that library.h
/// gives it. It calls no library. If `llvm_text` is not null, it gets the LLVM module that the PTX came from.
std::string ptx_module(const std::vector<Kernel>& kernels, const KeyParameters& keys, const Gpu& gpu,
                       std::string* llvm_text);

}  // namespace ingot
