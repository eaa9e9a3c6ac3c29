// Python's strings as the two arrays of an IngotStrings, and back. Surrogates stand for bytes that are not
// UTF-8.
#pragma once

#include <ingot/ingot.h>

#include "python/native/object.hpp"

namespace ingot::python {

/// From a list of str, the bytes of the offsets and those of the text.
PyObject* encode_strings(PyObject* module, PyObject* list);

/// `copy_strings` of the DLTensor at an address.
PyObject* decode_strings(PyObject* module, PyObject* address);

/// Points `strings` at the elements of a list of str, and gives what holds them.
Ref view_strings(PyObject* list, IngotStrings& strings);

/// A NumPy array of str.
Ref copy_strings(const DLTensor& tensor);

}  // namespace ingot::python
