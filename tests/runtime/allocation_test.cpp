// Replaces the global allocation functions of the whole test program, to count their calls.
#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace {

std::atomic<size_t> allocation_count = 0;

void* counted_allocation(size_t bytes, size_t alignment) {
  ++allocation_count;
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
}

}  // namespace

void* operator new(size_t bytes) {
  void* memory = counted_allocation(bytes, alignof(std::max_align_t));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(size_t bytes, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return counted_allocation(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

namespace ingot::testing {

TEST_CASE("a run with shapes seen before allocates nothing") {
  for (const std::string_view patch : {std::string_view("{}"), positives_patch}) {
    Context context(Model(Pair({patch}).graph()), 2);
    const std::array batches{rows(3), rows(500), rows(1)};
    const auto allocations_in_a_round = [&] {
      const size_t before = allocation_count;
      for (const Floats& x : batches) {
        context.run({x.view()});
        context.run_named(std::array{IngotNamedTensor{"x", x.view()}}, {});
      }
      return allocation_count - before;
    };
    CHECK(allocations_in_a_round() > 0);
    CHECK(allocations_in_a_round() == 0);
  }
}

}  // namespace ingot::testing
