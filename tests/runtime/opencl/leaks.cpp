// PoCL's compiler leaks whenever it builds a kernel that is not in its cache. LeakSanitizer cannot tell that
// from an OpenCL object that was never released, so it leaves PoCL alone, and this file looks for those
// objects.
#include <CL/cl.h>
#include <dlfcn.h>
#include <doctest/doctest.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

namespace {

/// Each object holds a reference to its context, directly or through another. This holds one too, which at
/// exit must be the last.
class Contexts {
 public:
  Contexts() = default;
  Contexts(const Contexts&) = delete;
  Contexts& operator=(const Contexts&) = delete;

  ~Contexts() {
    for (const auto& [context, test] : entries_) {
      if (!is_last_reference(context)) {
        std::fprintf(stderr, "an OpenCL object was never released in the test \"%s\"\n", test);
        std::_Exit(EXIT_FAILURE);
      }
      clReleaseContext(context);
    }
  }

  void add(cl_context context) {
    const std::scoped_lock lock(mutex_);
    clRetainContext(context);
    entries_.push_back({context, doctest::getContextOptions()->currentTest->m_name});
  }

 private:
  struct Entry {
    cl_context context;
    const char* test;
  };

  /// The driver's threads let go of a command a little after it has finished.
  static bool is_last_reference(cl_context context) {
    for (int attempt = 0; attempt < 1000; ++attempt) {
      cl_uint count = 0;
      clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof(count), &count, nullptr);
      if (count == 1) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return false;
  }

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char* __lsan_default_suppressions() { return "leak:libpocl\n"; }

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
cl_context clCreateContext(const cl_context_properties* properties, cl_uint device_count,
                           const cl_device_id* devices,
                           void (*notify)(const char*, const void*, size_t, void*), void* user_data,
                           cl_int* status) {
  const auto create = reinterpret_cast<decltype(&clCreateContext)>(dlsym(RTLD_NEXT, "clCreateContext"));
  cl_context context = create(properties, device_count, devices, notify, user_data, status);
  static Contexts contexts;  // made after the driver's own statics, and so destroyed before them
  if (context != nullptr) contexts.add(context);
  return context;
}
