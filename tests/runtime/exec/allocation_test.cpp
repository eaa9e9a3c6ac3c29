#include <array>

#include "tests/runtime/fixture/heap.hpp"
#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {

TEST_CASE("a run with shapes seen before allocates nothing") {
  for (const std::string_view patch : {std::string_view("{}"), positives_patch}) {
    Context context(Model(Pair({patch}).graph()), 2);
    const std::array batches{rows(3), rows(500), rows(1)};
    const auto allocations_in_a_round = [&] {
      const size_t before = heap_allocations();
      for (const Floats& x : batches) {
        context.run({x.view()});
        context.run_named(std::array{IngotNamedTensor{"x", x.view()}}, {});
      }
      return heap_allocations() - before;
    };
    CHECK(allocations_in_a_round() > 0);
    CHECK(allocations_in_a_round() == 0);
  }
}

}  // namespace ingot::testing
