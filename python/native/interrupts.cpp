#include "python/native/interrupts.hpp"

#include <dlfcn.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <utility>

namespace ingot::python {
namespace {

using Handler = void (*)(int);

pthread_t main_thread{};
PyObject* ask_if_ctrl_c_raises = nullptr;
Handler python_handler = nullptr;

/// Of the main thread's latest run. It is static because a signal may come at any time, on any thread.
IngotCancellation main_cancellation{};
const IngotCancellation* replaced_cancellation = nullptr;

std::atomic_ref<int32_t> flag_of(IngotCancellation& cancellation) {
  return std::atomic_ref(cancellation.requested);
}

void handle_interrupt(int signal) {
  python_handler(signal);
  flag_of(main_cancellation) = 1;
}

const void* library_of(auto* function) {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(function), &info);
  return info.dli_fbase;
}

/// Another library's handler may swallow the signal, or pass it on to ours, so that one is left alone.
bool is_pythons(Handler handler) {
  static Handler inspected = nullptr;
  if (std::exchange(inspected, handler) != handler && library_of(handler) == library_of(PyErr_CheckSignals)) {
    python_handler = handler;
  }
  return handler != nullptr && handler == python_handler;
}

/// signal.signal() takes our handler away, so it is there only as long as Python's default one is.
bool install_handler() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  if (!is_pythons(action.sa_handler)) return true;
  const Ref raises(PyObject_CallNoArgs(ask_if_ctrl_c_raises));
  if (raises.get() == Py_True) {
    action.sa_handler = handle_interrupt;
    sigaction(SIGINT, &action, nullptr);
  }
  return raises != nullptr;
}

/// True once in every few milliseconds at most. It spares a short run a system call.
bool clock_has_ticked() {
  static timespec last{};
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const timespec before = std::exchange(last, now);
  return now.tv_nsec != before.tv_nsec || now.tv_sec != before.tv_sec;
}

}  // namespace

void watch_interrupts(PyObject* ctrl_c_raises) { ask_if_ctrl_c_raises = Py_NewRef(ctrl_c_raises); }

void set_main_thread(pthread_t thread) { main_thread = thread; }

bool add_interrupts(const IngotCancellation*& cancellation) {
  if (pthread_self() != main_thread) return true;
  if (clock_has_ticked() && !install_handler()) return false;
  // Python may not have acted on the last signal yet.
  if (flag_of(main_cancellation).exchange(0) != 0 && PyErr_CheckSignals() != 0) return false;
  if (cancellation != nullptr && cancellation->requested != 0) flag_of(main_cancellation) = 1;
  replaced_cancellation = std::exchange(cancellation, &main_cancellation);
  return true;
}

void cancel(IngotCancellation& cancellation) {
  flag_of(cancellation) = 1;
  if (&cancellation == replaced_cancellation) flag_of(main_cancellation) = 1;
}

}  // namespace ingot::python
