#include "python/native/ports.hpp"

#include <algorithm>

namespace ingot::python {

bool Ports::read(PyObject* delegate) {
  delegate_ = share(delegate);
  positions_.reset(PyObject_GetAttrString(delegate, "positions"));
  const Ref rows(positions_ ? PyObject_GetAttrString(delegate, "rows") : nullptr);
  const Py_ssize_t count = rows ? PyList_Size(rows.get()) : -1;
  if (count < 0 || !ports_.allocate(count)) return false;

  for (Py_ssize_t position = 0; Port & port : ports_) {
    PyObject* name = nullptr;
    PyObject* dtype = nullptr;
    if (PyArg_ParseTuple(PyList_GetItem(rows.get(), position++), "UOO&", &name, &dtype, to_address,
                         &port.info) == 0) {
      return false;
    }
    port.name = share(name);
    if (dtype != Py_None) port.dtype = share(dtype);
    port.has_fixed_shape = port.info->rank_varies == 0 &&
                           std::ranges::all_of(port.shape(), [](int64_t size) { return size >= 0; });
    port.first_axis = axis_count_;
    axis_count_ += port.shape().size();
  }
  return true;
}

std::optional<size_t> Ports::find(PyObject* name) const {
  PyObject* position = PyDict_GetItemWithError(positions_.get(), name);
  if (position != nullptr) return position == Py_None ? unused : PyLong_AsSize_t(position);
  if (PyErr_Occurred() == nullptr) ask("refuse_name", "(O)", name);
  return std::nullopt;
}

}  // namespace ingot::python
