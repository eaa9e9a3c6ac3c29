// The inputs or the outputs of a model, as a call needs them.
#pragma once

#include <ingot/ingot.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "python/native/object.hpp"

namespace ingot::python {

struct Port {
  Ref name;
  Ref dtype;  // null unless the port's value is one NumPy array of numbers
  const IngotTensorInfo* info = nullptr;
  bool has_fixed_shape = false;
  size_t first_axis = 0;  // among those of all the ports

  [[nodiscard]] std::span<const int64_t> shape() const {
    return {info->shape, static_cast<size_t>(info->ndim)};
  }
};

/// Stands for a Ports of _ports.py, and leaves to that whatever is rare.
class Ports {
 public:
  /// What find() gives for an input that the pair does without.
  static constexpr size_t unused = SIZE_MAX;

  [[nodiscard]] bool read(PyObject* delegate);

  [[nodiscard]] size_t size() const { return ports_.size(); }
  [[nodiscard]] size_t axis_count() const { return axis_count_; }
  const Port& operator[](size_t position) const { return ports_[position]; }

  /// Fails for a name that no port has.
  [[nodiscard]] std::optional<size_t> find(PyObject* name) const;

  /// Calls a method of the delegate. The format is Py_BuildValue's.
  Ref ask(const char* method, const char* format, auto... arguments) const {
    return Ref(PyObject_CallMethod(delegate_.get(), method, format, arguments...));
  }

 private:
  Ref delegate_;
  Ref positions_;
  FixedArray<Port> ports_;
  size_t axis_count_ = 0;
};

}  // namespace ingot::python
