#include "python/native/maps.hpp"

#include <algorithm>

namespace ingot::python {
namespace {

/// A copy of `keys` has its table laid out already.
Ref zip_row(PyObject* keys, const float* values) {
  Ref row(PyDict_Copy(keys));
  PyObject* key = nullptr;
  for (Py_ssize_t cursor = 0; row && PyDict_Next(keys, &cursor, &key, nullptr) != 0;) {
    const Ref value(PyFloat_FromDouble(*values++));
    if (!value || PyDict_SetItem(row.get(), key, value.get()) != 0) return nullptr;
  }
  return row;
}

}  // namespace

PyObject* zip_rows(PyObject* /*module*/, PyObject* arguments) {
  PyObject* keys = nullptr;
  Py_buffer matrix{};
  if (PyArg_ParseTuple(arguments, "O!y*", &PyDict_Type, &keys, &matrix) == 0) return nullptr;
  const Py_ssize_t width = std::max<Py_ssize_t>(PyDict_Size(keys), 1);
  const Py_ssize_t count = matrix.len / Py_ssize_t{sizeof(float)} / width;
  Ref rows(PyList_New(count));
  for (Py_ssize_t i = 0; rows && i < count; ++i) {
    Ref row = zip_row(keys, static_cast<const float*>(matrix.buf) + (i * width));
    if (!row || PyList_SetItem(rows.get(), i, row.release()) != 0) rows.reset();
  }
  PyBuffer_Release(&matrix);
  return rows.release();
}

}  // namespace ingot::python
