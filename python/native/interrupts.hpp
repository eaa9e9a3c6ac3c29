// Lets Ctrl-C stop a run of the main thread. Python acts on a signal only between bytecodes, so a handler of
// ours goes on top of Python's, and also cancels the run. It does so only while the signal means
// KeyboardInterrupt: a program that handles the signal itself expects its run to finish.
#pragma once

#include <ingot/ingot.h>
#include <pthread.h>

#include "python/native/object.hpp"

namespace ingot::python {

/// `ctrl_c_raises` is a function that says whether Python's default handler is in place.
void watch_interrupts(PyObject* ctrl_c_raises);
void set_main_thread(pthread_t thread);

/// Call it just before a run. On the main thread, it replaces the caller's cancellation, which may be null,
/// with one that stands for both that and Ctrl-C.
[[nodiscard]] bool add_interrupts(const IngotCancellation*& cancellation);

/// Like ingot_cancel(), and reaches that replacement too.
void cancel(IngotCancellation& cancellation);

}  // namespace ingot::python
