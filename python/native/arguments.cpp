#include "python/native/arguments.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "python/native/numpy.hpp"
#include "python/native/package.hpp"
#include "python/native/strings.hpp"

namespace ingot::python {
namespace {

bool is_required(const IngotTensorInfo& input) {
  return input.bound_to == nullptr && input.is_optional == 0 && input.has_default == 0;
}

bool suits(const Port& port, const Ref& value, int flags) {
  if (!port.dtype || !numpy::is_array(value.get())) return false;
  const auto& array = numpy::Array::of(value);
  return (array.flags & flags) == flags && array.ndim <= port.info->ndim &&
         numpy::same_type(array.dtype, port.dtype.get());
}

bool takes_strings_of(const IngotTensorInfo& input, const Ref& value) {
  return input.dtype.code == INGOT_DL_STRING && input.is_sequence == 0 && input.is_map == 0 &&
         numpy::is_plain_array(value.get()) && numpy::Array::of(value).ndim == input.ndim;
}

}  // namespace

bool Arguments::read_inputs(PyObject* values, PyObject* stream) {
  if (!allocate() || !read(Role::input, values, stream)) return false;
  for (size_t position = 0; position < size(); ++position) {
    const Port& port = ports_[position];
    if (!owners_[position] && is_required(*port.info))
      return refuse("input \"%U\" is missing", port.name.get());
  }
  return true;
}

bool Arguments::read_outputs(PyObject* values, PyObject* stream) {
  return allocate() && (values == Py_None || read(Role::output, values, stream));
}

bool Arguments::allocate() {
  return tensors_.allocate(ports_.size()) && owners_.allocate(ports_.size()) &&
         sizes_.allocate(ports_.axis_count());
}

bool Arguments::read(Role role, PyObject* values, PyObject* stream) {
  const Ref dict = PyDict_CheckExact(values) ? share(values) : ports_.ask("as_dict", "(O)", values);
  if (!dict) return false;
  PyObject* key = nullptr;
  PyObject* item = nullptr;
  for (Py_ssize_t cursor = 0; PyDict_Next(dict.get(), &cursor, &key, &item) != 0;) {
    // Python code may run below, and change the dict.
    const Ref name = share(key);
    Ref value = share(item);
    const std::optional<size_t> position = ports_.find(name.get());
    if (!position) return false;
    if (*position != Ports::unused && !put(role, *position, std::move(value), stream)) return false;
  }
  return true;
}

bool Arguments::put(Role role, size_t position, Ref value, PyObject* stream) {
  const Port& port = ports_[position];
  bool takes_array = true;
  int flags = numpy::Array::c_contiguous;
  if (role == Role::output) {
    takes_array = port.info->is_optional == 0;
    flags |= numpy::Array::writeable;
  } else if (port.dtype && port.info->ndim == 0 && numpy::is_scalar(value.get())) {
    value = numpy::array_of_scalar(value.get());
    if (!value) return false;
  }
  if (takes_array && suits(port, value, flags)) {
    put_array(position, std::move(value));
    return true;
  }
  if (role == Role::input && takes_strings_of(*port.info, value) && try_strings(position, value)) return true;
  return put_view(position, ports_.ask("view", "OOO", port.name.get(), value.get(), stream));
}

void Arguments::put_array(size_t position, Ref array) {
  const Port& port = ports_[position];
  const auto& fields = numpy::Array::of(array);
  int64_t* shape = sizes_.data() + port.first_axis;
  std::copy_n(fields.shape, fields.ndim, shape);
  tensors_[position] = {fields.data, {kDLCPU, 0}, fields.ndim, port.info->dtype, shape};
  owners_[position] = std::move(array);
}

bool Arguments::try_strings(size_t position, const Ref& array) {
  const Port& port = ports_[position];
  int64_t* shape = sizes_.data() + port.first_axis;
  std::copy_n(numpy::Array::of(array).shape, port.info->ndim, shape);
  const Ref flat(PyObject_CallMethod(array.get(), "ravel", nullptr));
  const Ref list(flat ? PyObject_CallMethod(flat.get(), "tolist", nullptr) : nullptr);
  const bool is_ready = list && (strings_.size() != 0 || strings_.allocate(size()));
  owners_[position] = is_ready ? view_strings(list.get(), strings_[position]) : nullptr;
  if (!owners_[position]) {
    PyErr_Clear();
    return false;
  }
  tensors_[position] = {&strings_[position], {kDLCPU, 0}, port.info->ndim, port.info->dtype, shape};
  return true;
}

bool Arguments::put_view(size_t position, Ref view) {
  Py_buffer tensor{};
  PyObject* owner = nullptr;
  if (!view || PyArg_ParseTuple(view.get(), "y*O", &tensor, &owner) == 0) return false;
  tensors_[position] = *static_cast<const DLTensor*>(tensor.buf);
  PyBuffer_Release(&tensor);
  owners_[position] = std::move(view);
  return true;
}

}  // namespace ingot::python
