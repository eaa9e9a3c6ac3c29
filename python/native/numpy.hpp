// The little of NumPy 2's binary interface that this module uses, so that building needs no NumPy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "python/native/object.hpp"

namespace ingot::python::numpy {

static_assert(sizeof(intptr_t) == sizeof(int64_t), "NumPy's shapes are used as DLPack's");

/// The start of a PyArrayObject.
struct Array {
  static constexpr int c_contiguous = 0x1;
  static constexpr int writeable = 0x400;

  PyObject object;
  void* data;
  int ndim;
  int64_t* shape;
  int64_t* strides;
  PyObject* base;
  PyObject* dtype;
  int flags;

  static const Array& of(const Ref& array) { return *reinterpret_cast<const Array*>(array.get()); }
};

/// A PyDataMem_Handler: where the data of arrays comes from, and returns to.
struct Allocator {
  static constexpr const char* capsule_name = "mem_handler";

  char name[127];
  uint8_t version;
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void* (*allocate_zeros)(void* context, size_t count, size_t bytes_each);
  void* (*reallocate)(void* context, void* memory, size_t bytes);
  void (*release)(void* context, void* memory, size_t bytes);
};

/// Comes before the others.
[[nodiscard]] bool load();

bool is_array(PyObject* object);
/// Of no subclass.
bool is_plain_array(PyObject* object);
bool is_scalar(PyObject* object);
bool same_type(PyObject* dtype, PyObject* other);

/// The elements of a new array of this type are null.
Ref object_type();
Ref array_of_scalar(PyObject* scalar);
/// Its elements are not set.
Ref new_array(PyObject* dtype, std::span<const int64_t> shape);
/// Likewise, from the Allocator in a capsule. The array keeps the capsule alive.
Ref new_array(PyObject* dtype, std::span<const int64_t> shape, PyObject* allocator);

}  // namespace ingot::python::numpy
