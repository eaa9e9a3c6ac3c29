// The tensors that one call passes for the inputs, or for the outputs.
#pragma once

#include <ingot/ingot.h>

#include <cstddef>
#include <cstdint>

#include "python/native/object.hpp"
#include "python/native/ports.hpp"

namespace ingot::python {

/// By position. One that is left out is all zeros.
class Arguments {
 public:
  explicit Arguments(const Ports& ports) : ports_(ports) {}

  /// Each takes a mapping from names, which for the outputs may be None. `stream` is an int.
  [[nodiscard]] bool read_inputs(PyObject* values, PyObject* stream);
  [[nodiscard]] bool read_outputs(PyObject* values, PyObject* stream);

  /// The array must be dense, of the port's type, and of no more than its rank.
  void put_array(size_t position, Ref array);

  [[nodiscard]] size_t size() const { return tensors_.size(); }
  [[nodiscard]] DLTensor* tensors() const { return tensors_.data(); }
  /// What keeps a tensor's memory alive; null if it is left out.
  [[nodiscard]] PyObject* owner(size_t position) const { return owners_[position].get(); }

 private:
  enum class Role : uint8_t { input, output };

  [[nodiscard]] bool allocate();
  [[nodiscard]] bool read(Role role, PyObject* values, PyObject* stream);
  [[nodiscard]] bool put(Role role, size_t position, Ref value, PyObject* stream);
  /// False, with no exception, unless the array holds only str.
  [[nodiscard]] bool try_strings(size_t position, const Ref& array);
  [[nodiscard]] bool put_view(size_t position, Ref view);

  const Ports& ports_;
  FixedArray<DLTensor> tensors_;
  FixedArray<Ref> owners_;
  FixedArray<IngotStrings> strings_;  // by position, once there are any
  FixedArray<int64_t> sizes_;         // copies, since another thread may reshape an array during the run
};

}  // namespace ingot::python
