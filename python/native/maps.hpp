// Dicts as the runtime's maps, and the rows of a matrix as dicts.
#pragma once

#include "python/native/object.hpp"

namespace ingot::python {

/// From a dict and the names of its two types, bytes that start with the DLTensor of a map, and what that
/// points to besides them.
PyObject* encode_map(PyObject* module, PyObject* arguments);

/// From a dict with a key for each column, and the bytes of a float32 matrix, a list with such a dict for
/// each row.
PyObject* zip_rows(PyObject* module, PyObject* arguments);

}  // namespace ingot::python
