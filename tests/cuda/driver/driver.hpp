// A test double of the CUDA driver, written from the documentation in cuda.h. It promises no more than that
// does. What the environment can cause, such as a lack of memory, is returned as a real driver returns it.
// What only a faulty caller can cause ends the process with a message. See ../README.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tests/cuda/emulation/hooks.hpp"

#define ENTRY extern "C" __attribute__((visibility("default")))

namespace driver {

using Address = unsigned long long;

enum class Result : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  no_device = 100,
  invalid_device = 101,
  invalid_ptx = 218,
  unsupported_ptx_version = 222,
  invalid_handle = 400,
  not_found = 500,
  illegal_address = 700,
  stream_capture_implicit = 906,
};

// ---- Calls ----

// Runs the body of an entry point, alone and after cuInit. It fails by calling `refuse`.
Result serve(const char* function, const std::function<void()>& body);

[[noreturn]] inline void refuse(Result failure) { throw Result{failure}; }
[[noreturn]] void misuse(const std::string& what);
inline void require(bool condition, const char* otherwise) {
  if (!condition) misuse(otherwise);
}

// Counts an occurrence for the tests, and refuses if one of them has asked for it to fail.
void note(const std::string& counter);

struct Machine {
  int version;                    // 12040 for CUDA 12.4
  std::vector<int> capabilities;  // of each device: 80 for sm_80
  size_t memory_bytes;            // of each device
};
const Machine& machine();

// ---- Objects ----

struct Context;

// A handle is the address of an Object. None is ever deleted, so that a stale handle is always known as such.
struct Object {
  virtual ~Object() = default;
  Context* context = nullptr;
  bool is_live = true;
};

Context& current_context();
void adopt(Object* object);
bool is_live(const Object* handle);
size_t live_objects(const Context* context = nullptr);

// A new object of the current context.
template <typename T>
T& create() {
  Context& context = current_context();
  note("allocations");
  T* object = new T;
  object->context = &context;
  adopt(object);
  return *object;
}

template <typename T>
T& live(T* handle) {
  require(is_live(handle) && dynamic_cast<T*>(static_cast<Object*>(handle)),
          "a null, destroyed or wrong handle");
  return *handle;
}

// ---- Work ----

struct Stream;

// For each stream, how much of its work is sure to be over.
using Clock = std::map<const Stream*, uint64_t>;
using Action = std::function<void()>;

// Nothing runs until the host waits for it, or for work that is ordered after it.
struct Work {
  Action action;
  std::vector<std::shared_ptr<Work>> after;
  const Stream* stream;
  Clock clock;
};

struct Capture;

struct Stream : Object {
  bool is_blocking = true;  // that is, ordered with the legacy stream
  std::shared_ptr<Work> last;
  std::shared_ptr<Capture> capture;
};

struct Context : Object {
  int device;
  int references = 0;
  Stream legacy_stream;
  Stream per_thread_stream;
  std::vector<Stream*> streams{&per_thread_stream};
};

// Resolves the handles of the default streams.
Stream& stream_of(Stream* handle);

// Enqueues the action, or captures it.
void submit(Stream& stream, Action action, const std::shared_ptr<Work>& also_after = nullptr);
void wait_for(const std::shared_ptr<Work>& work);
void wait_for(Stream& stream);
const Work& running_work();

void capture(Stream& stream, Action action);
// For what cuThreadExchangeStreamCaptureMode calls potentially unsafe.
void forbid_during_capture();

// ---- Memory ----

// For the running work: the host address of these bytes, or null if no live allocation holds them.
std::byte* locate(uint64_t address, uint64_t bytes, emulation::Access access);

}  // namespace driver
