#pragma once

#include "python/native/object.hpp"

namespace ingot::python {

/// From a dict with a key for each column, and the bytes of a float32 matrix, a list with such a dict for
/// each row.
PyObject* zip_rows(PyObject* module, PyObject* arguments);

}  // namespace ingot::python
