#include "cli/running/function_libraries.hpp"

#include <dlfcn.h>

#include <filesystem>
#include <ingot/plan.hpp>

#include "compiler/support/error.hpp"

namespace ingot::cli {

FunctionLibraries::FunctionLibraries(const std::vector<std::string>& paths, const std::string& pair) {
  if (paths.empty()) return;
  names_ = runtime::describe_pair(pair).functions;
  std::vector<void*> libraries;
  for (const std::string& path : paths) {
    // A bare name would be looked for on the system's search path.
    libraries.push_back(dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL));
    if (libraries.back() == nullptr) refuse("--library: {}", dlerror());
  }
  for (const std::string& name : names_) {
    for (void* library : libraries) {
      if (void* symbol = dlsym(library, name.c_str())) {
        functions_.push_back({name.c_str(), reinterpret_cast<IngotFunction*>(symbol)});
        break;
      }
    }
  }
}

}  // namespace ingot::cli
