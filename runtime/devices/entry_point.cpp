#include "runtime/devices/entry_point.hpp"

#include <dlfcn.h>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {

DriverLibrary::DriverLibrary(const char* file, const char* advice, const char* linked_symbol)
    : file_(file), advice_(advice), handle_(RTLD_DEFAULT) {
  if (linked_symbol != nullptr && dlsym(RTLD_DEFAULT, linked_symbol) != nullptr) return;
  handle_ = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) fail(INGOT_UNSUPPORTED_MACHINE, "no driver was found (", dlerror(), "); ", advice);
}

void* DriverLibrary::find(const char* symbol) const {
  void* function = dlsym(handle_, symbol);
  if (function == nullptr) {
    fail(INGOT_UNSUPPORTED_MACHINE, "the driver is too old: ", file_, " lacks ", symbol, "; ", advice_);
  }
  return function;
}

}  // namespace ingot::runtime
