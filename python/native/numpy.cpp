#include "python/native/numpy.hpp"

namespace ingot::python::numpy {
namespace {

/// Places in NumPy's table of functions and types. They keep their meaning within an ABI version.
enum class Entry : uint16_t {
  abi_version = 0,
  array_type = 2,
  scalar_type = 10,
  descr_from_type = 45,
  from_scalar = 61,
  new_from_descr = 94,
  equiv_types = 182,
  set_handler = 304,
};

void** table = nullptr;

template <typename T>
T* entry(Entry place) {
  return reinterpret_cast<T*>(table[static_cast<size_t>(place)]);
}

Ref set_allocator(PyObject* capsule) { return Ref(entry<PyObject*(PyObject*)>(Entry::set_handler)(capsule)); }

}  // namespace

bool load() {
  const Ref module(PyImport_ImportModule("numpy._core._multiarray_umath"));
  const Ref capsule(module ? PyObject_GetAttrString(module.get(), "_ARRAY_API") : nullptr);
  if (!capsule) return false;
  table = static_cast<void**>(PyCapsule_GetPointer(capsule.get(), nullptr));
  if (table == nullptr) return false;
  const unsigned major = entry<unsigned()>(Entry::abi_version)() >> 24U;
  if (major != 2) PyErr_Format(PyExc_ImportError, "expected NumPy's ABI 2, found %u", major);
  return major == 2;
}

bool is_array(PyObject* object) {
  return PyObject_TypeCheck(object, entry<PyTypeObject>(Entry::array_type)) != 0;
}

bool is_plain_array(PyObject* object) { return Py_TYPE(object) == entry<PyTypeObject>(Entry::array_type); }

bool is_scalar(PyObject* object) {
  return PyObject_TypeCheck(object, entry<PyTypeObject>(Entry::scalar_type)) != 0;
}

bool same_type(PyObject* dtype, PyObject* other) {
  // An array that was unpickled has a copy of its type.
  return dtype == other || entry<unsigned char(PyObject*, PyObject*)>(Entry::equiv_types)(dtype, other) != 0;
}

Ref object_type() {
  constexpr int type_number = 17;
  return Ref(entry<PyObject*(int)>(Entry::descr_from_type)(type_number));
}

Ref array_of_scalar(PyObject* scalar) {
  return Ref(entry<PyObject*(PyObject*, PyObject*)>(Entry::from_scalar)(scalar, nullptr));
}

Ref new_array(PyObject* dtype, std::span<const int64_t> shape) {
  using NewFromDescr =
      PyObject*(PyTypeObject*, PyObject*, int, const int64_t*, const int64_t*, void*, int, PyObject*);
  return Ref(entry<NewFromDescr>(Entry::new_from_descr)(entry<PyTypeObject>(Entry::array_type),
                                                        Py_NewRef(dtype), static_cast<int>(shape.size()),
                                                        shape.data(), nullptr, nullptr, 0, nullptr));
}

Ref new_array(PyObject* dtype, std::span<const int64_t> shape, PyObject* allocator) {
  const Ref usual = set_allocator(allocator);
  if (!usual) return nullptr;
  Ref array = new_array(dtype, shape);
  PyObject* type = nullptr;
  PyObject* error = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &error, &traceback);
  const bool is_restored = set_allocator(usual.get()) != nullptr;
  if (!array) PyErr_Restore(type, error, traceback);
  if (!is_restored) return nullptr;
  return array;
}

}  // namespace ingot::python::numpy
