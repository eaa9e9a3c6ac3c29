#include "python/native/maps.hpp"

#include <ingot/ingot.h>

#include <algorithm>
#include <cstdint>
#include <new>
#include <string_view>

#include "python/native/strings.hpp"

namespace ingot::python {
namespace {

struct EncodedMap {
  DLTensor whole;
  IngotMap map;
  IngotStrings key_strings;
  IngotStrings value_strings;
  int64_t count;
};

template <class Number>
Ref encode_numbers(PyObject* list, DLDataTypeCode code, auto read, DLTensor& vector) {
  const Py_ssize_t count = PyList_Size(list);
  Ref bytes(PyBytes_FromStringAndSize(nullptr, count * Py_ssize_t{sizeof(Number)}));
  if (!bytes) return nullptr;
  auto* const numbers = reinterpret_cast<Number*>(PyBytes_AsString(bytes.get()));
  for (Py_ssize_t i = 0; i < count; ++i) {
    numbers[i] = static_cast<Number>(read(PyList_GetItem(list, i)));
    if (numbers[i] == -1 && PyErr_Occurred() != nullptr) return nullptr;
  }
  vector.data = numbers;
  vector.dtype = {static_cast<uint8_t>(code), 8 * sizeof(Number), 1};
  return bytes;
}

/// Sets the data and the type of `vector`, and gives what holds the data.
Ref encode_items(const Ref& list, std::string_view dtype, DLTensor& vector, IngotStrings& strings) {
  if (dtype == "int64") return encode_numbers<int64_t>(list.get(), kDLInt, PyLong_AsLongLong, vector);
  if (dtype == "float32") return encode_numbers<float>(list.get(), kDLFloat, PyFloat_AsDouble, vector);
  if (dtype == "float64") return encode_numbers<double>(list.get(), kDLFloat, PyFloat_AsDouble, vector);
  vector.data = &strings;
  vector.dtype = {INGOT_DL_STRING, 64, 1};
  return view_strings(list.get(), strings);
}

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

PyObject* encode_map(PyObject* /*module*/, PyObject* arguments) {
  PyObject* dict = nullptr;
  const char* key_type = nullptr;
  const char* value_type = nullptr;
  if (PyArg_ParseTuple(arguments, "O!ss", &PyDict_Type, &dict, &key_type, &value_type) == 0) return nullptr;
  const Ref header(PyBytes_FromStringAndSize(nullptr, sizeof(EncodedMap)));
  if (!header) return nullptr;
  auto& [whole, map, key_strings, value_strings, count] = *new (PyBytes_AsString(header.get())) EncodedMap{};
  count = PyDict_Size(dict);
  whole = {&map, {kDLCPU, 0}, 0, {INGOT_DL_MAP, 64, 1}};
  map.keys = map.values = {nullptr, {kDLCPU, 0}, 1, {}, &count};

  const Ref key_list(PyDict_Keys(dict));
  const Ref value_list(key_list ? PyDict_Values(dict) : nullptr);
  const Ref keys = value_list ? encode_items(key_list, key_type, map.keys, key_strings) : nullptr;
  const Ref values = keys ? encode_items(value_list, value_type, map.values, value_strings) : nullptr;
  return values ? PyTuple_Pack(3, header.get(), keys.get(), values.get()) : nullptr;
}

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
