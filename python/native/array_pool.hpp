// New arrays for one output of a Context. malloc hands large blocks back to the system, so that each run
// would pay a page fault for every page that it writes. These take over the memory of arrays that have died
// instead.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "python/native/object.hpp"

namespace ingot::python {

class ArrayPool {
 public:
  /// A smaller array is better off with NumPy's allocator.
  static constexpr size_t least_bytes = size_t{32} << 10;

  ArrayPool() = default;
  ArrayPool(const ArrayPool&) = delete;
  ArrayPool& operator=(const ArrayPool&) = delete;
  ~ArrayPool() { release(); }

  /// An ordinary array, which owns its data and may outlive the pool.
  Ref new_array(PyObject* dtype, std::span<const int64_t> shape);

  [[nodiscard]] size_t spare_bytes() const;
  /// Frees the spare memory. That of the arrays made so far is freed when they die.
  void release();

 private:
  Ref allocator_;  // a capsule, which the arrays share; null until the first
};

}  // namespace ingot::python
