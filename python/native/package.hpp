// What the Python package hands to this module when it loads it.
#pragma once

#include <ingot/ingot.h>

#include "python/native/object.hpp"

namespace ingot::python {

struct Package {
  // Of whichever build of the runtime it has loaded.
  decltype(&ingot_context_run) run = nullptr;
  decltype(&ingot_context_infer_shapes) infer_shapes = nullptr;

  PyObject* check = nullptr;  // raises the exception for a status
  PyObject* invalid_argument_error = nullptr;
};

inline Package package;

[[nodiscard]] inline bool check(IngotStatus status) {
  if (status == INGOT_OK) return true;
  if (status == INGOT_CANCELLED && PyErr_CheckSignals() != 0) return false;  // by Ctrl-C
  return Ref(PyObject_CallFunction(package.check, "i", status)) != nullptr;
}

/// Takes what PyErr_Format does, and returns false.
bool refuse(const char* format, auto... values) {
  PyErr_Format(package.invalid_argument_error, format, values...);
  return false;
}

}  // namespace ingot::python
