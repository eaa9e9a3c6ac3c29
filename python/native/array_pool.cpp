#include "python/native/array_pool.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <new>
#include <utility>

#include "python/native/numpy.hpp"

namespace ingot::python {
namespace {

constexpr size_t alignment = 64;
constexpr size_t least_bytes_for_huge_pages = size_t{4} << 20;  // as in NumPy

/// Rounds up by at most a quarter, so that a size that creeps up, such as a decoder's cache, rarely moves.
void* new_block(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 4, alignment);
  const size_t capacity = (bytes + step - 1) / step * step;
  void* block = std::aligned_alloc(alignment, capacity);
  if (block != nullptr && bytes >= least_bytes_for_huge_pages) {
    const size_t head = -reinterpret_cast<uintptr_t>(block) % getpagesize();
    madvise(static_cast<std::byte*>(block) + head, capacity - head, MADV_HUGEPAGE);
  }
  return block;
}

/// The GIL guards it: NumPy holds that when it makes or frees an array.
struct Spares {
  void* take(size_t bytes) {
    for (void*& block : blocks) {
      const size_t capacity = malloc_usable_size(block);
      // An array that the caller keeps should not pin much more than its size.
      if (bytes <= capacity && capacity / 2 <= bytes && block != nullptr)
        return std::exchange(block, nullptr);
    }
    for (void*& block : blocks) {
      if (malloc_usable_size(block) < bytes) std::free(std::exchange(block, nullptr));  // outgrown
    }
    return new_block(bytes);
  }

  void put(void* block) {
    if (is_open) {
      for (void*& newer : blocks) {
        if (block != nullptr) std::swap(newer, block);
      }
    }
    std::free(block);
  }

  static Spares& of(void* context) { return *static_cast<Spares*>(context); }
  static Spares& in(PyObject* capsule) { return of(PyCapsule_GetContext(capsule)); }

  std::array<void*, 4> blocks{};  // the newest first, with gaps
  bool is_open = true;
  numpy::Allocator allocator{
      .name = "ingot",
      .version = 1,
      .context = this,
      .allocate = [](void* self, size_t bytes) { return of(self).take(bytes); },
      .allocate_zeros = [](void*, size_t count, size_t bytes_each) { return std::calloc(count, bytes_each); },
      .reallocate = [](void*, void* block, size_t bytes) { return std::realloc(block, bytes); },
      .release = [](void* self, void* block, size_t) { of(self).put(block); },
  };
};

Ref new_allocator() {
  void* memory = PyMem_Malloc(sizeof(Spares));
  if (memory == nullptr) return Ref(PyErr_NoMemory());
  auto* spares = new (memory) Spares;
  const auto destroy = [](PyObject* capsule) { PyMem_Free(&Spares::in(capsule)); };
  Ref capsule(PyCapsule_New(&spares->allocator, numpy::Allocator::capsule_name, destroy));
  if (capsule) {
    PyCapsule_SetContext(capsule.get(), spares);
  } else {
    PyMem_Free(memory);
  }
  return capsule;
}

}  // namespace

Ref ArrayPool::new_array(PyObject* dtype, std::span<const int64_t> shape) {
  if (!allocator_) allocator_ = new_allocator();
  return allocator_ ? numpy::new_array(dtype, shape, allocator_.get()) : nullptr;
}

size_t ArrayPool::spare_bytes() const {
  if (!allocator_) return 0;
  size_t bytes = 0;
  for (void* block : Spares::in(allocator_.get()).blocks) bytes += malloc_usable_size(block);
  return bytes;
}

void ArrayPool::release() {
  if (!allocator_) return;
  Spares& spares = Spares::in(allocator_.get());
  spares.is_open = false;
  for (void*& block : spares.blocks) std::free(std::exchange(block, nullptr));
  allocator_.reset();
}

}  // namespace ingot::python
