#include "python/native/strings.hpp"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "python/native/numpy.hpp"

namespace ingot::python {
namespace {

constexpr const char* bad_bytes = "surrogateescape";

/// The string's UTF-8, which lasts as long as it and `copy` do.
std::optional<std::string_view> utf8_of(PyObject* string, Ref& copy) {
  if (PyUnicode_Check(string) == 0) {
    if (const Ref type(PyType_GetName(Py_TYPE(string))); type) {
      PyErr_Format(PyExc_BufferError, "expected elements of type str, given %U", type.get());
    }
    return std::nullopt;
  }
  Py_ssize_t size = 0;
  if (const char* text = PyUnicode_AsUTF8AndSize(string, &size)) return std::string_view(text, size);
  PyErr_Clear();
  copy = Ref(PyUnicode_AsEncodedString(string, nullptr, bad_bytes));
  if (!copy) return std::nullopt;
  return std::string_view(PyBytes_AsString(copy.get()), PyBytes_Size(copy.get()));
}

}  // namespace

PyObject* encode_strings(PyObject* /*module*/, PyObject* list) {
  const Py_ssize_t count = PyList_Size(list);
  if (count < 0) return nullptr;
  const Ref offsets(PyBytes_FromStringAndSize(nullptr, (count + 1) * Py_ssize_t{sizeof(int64_t)}));
  if (!offsets) return nullptr;
  auto* const starts = reinterpret_cast<int64_t*>(PyBytes_AsString(offsets.get()));
  starts[0] = 0;
  Ref copy;
  for (Py_ssize_t i = 0; i < count; ++i) {
    const auto string = utf8_of(PyList_GetItem(list, i), copy);
    if (!string) return nullptr;
    starts[i + 1] = starts[i] + std::ssize(*string);
  }
  const Ref text(PyBytes_FromStringAndSize(nullptr, starts[count]));
  if (!text) return nullptr;
  char* const bytes = PyBytes_AsString(text.get());
  for (Py_ssize_t i = 0; i < count; ++i) {
    const auto string = utf8_of(PyList_GetItem(list, i), copy);
    if (!string) return nullptr;
    std::ranges::copy(*string, bytes + starts[i]);
  }
  return PyTuple_Pack(2, offsets.get(), text.get());
}

PyObject* decode_strings(PyObject* /*module*/, PyObject* address) {
  const DLTensor* tensor = nullptr;
  return to_address(address, &tensor) == 0 ? nullptr : copy_strings(*tensor).release();
}

Ref view_strings(PyObject* list, IngotStrings& strings) {
  Ref parts(encode_strings(nullptr, list));
  if (!parts) return nullptr;
  const auto part = [&](Py_ssize_t position) {
    return PyBytes_AsString(PyTuple_GetItem(parts.get(), position));
  };
  strings = {reinterpret_cast<const int64_t*>(part(0)), part(1)};
  return parts;
}

Ref copy_strings(const DLTensor& tensor) {
  const std::span shape(tensor.shape, tensor.ndim);
  Ref array = numpy::new_array(numpy::object_type().get(), shape);
  if (!array) return nullptr;
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  auto** const elements = static_cast<PyObject**>(numpy::Array::of(array).data);
  for (int64_t i = 0; i < count; ++i) {
    const auto [offsets, text] = *static_cast<const IngotStrings*>(tensor.data);
    elements[i] = PyUnicode_DecodeUTF8(text + offsets[i], offsets[i + 1] - offsets[i], bad_bytes);
    if (elements[i] == nullptr) return nullptr;
  }
  return array;
}

}  // namespace ingot::python
