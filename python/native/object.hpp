// Ownership of Python's objects and memory. Throughout this module, a function that fails sets Python's
// exception, and returns false or null.
#pragma once

#include <Python.h>

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

namespace ingot::python {

struct Decref {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};

/// Owns one reference.
using Ref = std::unique_ptr<PyObject, Decref>;

inline Ref share(PyObject* object) { return Ref(Py_NewRef(object)); }

/// Stores an int in a pointer of any type. It is a converter for PyArg_ParseTuple, and so returns 0 or 1.
inline int to_address(PyObject* number, void* pointer) {
  void* address = PyLong_AsVoidPtr(number);
  std::memcpy(pointer, &address, sizeof(address));
  return PyErr_Occurred() == nullptr ? 1 : 0;
}

/// Items on Python's heap, whose number is set once.
template <typename T>
class FixedArray {
 public:
  FixedArray() = default;
  FixedArray(const FixedArray&) = delete;
  FixedArray& operator=(const FixedArray&) = delete;
  ~FixedArray() {
    std::destroy(items_.begin(), items_.end());
    PyMem_Free(items_.data());
  }

  [[nodiscard]] bool allocate(size_t count) {
    auto* first = static_cast<T*>(PyMem_Malloc(count * sizeof(T)));
    if (first == nullptr) {
      PyErr_NoMemory();
      return false;
    }
    std::uninitialized_value_construct_n(first, count);
    items_ = {first, count};
    return true;
  }

  [[nodiscard]] size_t size() const { return items_.size(); }
  [[nodiscard]] T* data() const { return items_.data(); }
  [[nodiscard]] auto begin() const { return items_.begin(); }
  [[nodiscard]] auto end() const { return items_.end(); }
  T& operator[](size_t index) const { return items_[index]; }

 private:
  std::span<T> items_;
};

/// Calls `action` while other threads may run Python.
auto without_gil(const auto& action) {
  PyThreadState* thread = PyEval_SaveThread();
  const auto result = action();
  PyEval_RestoreThread(thread);
  return result;
}

}  // namespace ingot::python
