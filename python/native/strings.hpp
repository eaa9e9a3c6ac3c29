// Python's strings as the two arrays of an IngotStrings, and back. Surrogates stand for bytes that are not
// UTF-8.
#pragma once

#include "python/native/object.hpp"

namespace ingot::python {

/// From a list of str, the bytes of the offsets and those of the text.
PyObject* encode_strings(PyObject* module, PyObject* list);

/// From the address of an IngotStrings and its number of strings, a list of str.
PyObject* decode_strings(PyObject* module, PyObject* arguments);

}  // namespace ingot::python
