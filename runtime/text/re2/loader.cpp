#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

#include "runtime/text/re2/wrapper.hpp"

// From ingot_embed.
extern "C" const char ingot_re2_image[], ingot_re2_wrapper_image[];
extern "C" const uint64_t ingot_re2_image_bytes, ingot_re2_wrapper_image_bytes;

namespace ingot::text {
namespace {

/// The file stays open, because the dynamic loader would take another under its number for the same library.
void* load_from_memory(std::string_view image, int flags) {
  const int file = memfd_create("ingot-re2", MFD_CLOEXEC);
  const auto failure = [&](const std::string& reason) {
    if (file >= 0) close(file);
    return std::runtime_error("cannot load RE2 from memory, which needs memfd_create and /proc: " + reason);
  };
  if (file < 0) throw failure(std::strerror(errno));
  while (!image.empty()) {
    const ssize_t written = write(file, image.data(), image.size());
    if (written < 0) throw failure(std::strerror(errno));
    image.remove_prefix(written);
  }
  // The dot sets this name apart from those of files that others have loaded in this way, and closed.
  void* library = dlopen(("/proc/self/fd/./" + std::to_string(file)).c_str(), flags);
  if (library == nullptr) throw failure(dlerror());
  return library;
}

}  // namespace

const Re2& load_re2() {
  void* wrapper = dlopen("libingot_re2.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (wrapper == nullptr) {
    // A program's own RE2, which may be of another version, must not take the place of ours. Sanitizers
    // forbid deep binding, so it is only for such programs. The symbol is RE2's destructor.
    const int flags = RTLD_NOW | (dlsym(RTLD_DEFAULT, "_ZN3re23RE2D1Ev") != nullptr ? RTLD_DEEPBIND : 0);
    load_from_memory({ingot_re2_image, ingot_re2_image_bytes}, flags);
    wrapper = load_from_memory({ingot_re2_wrapper_image, ingot_re2_wrapper_image_bytes}, flags);
  }
  return *static_cast<const Re2*>(dlsym(wrapper, "ingot_re2"));
}

}  // namespace ingot::text
