#include "compiler/codegen/gpu_rules.hpp"

#include <ingot/library.h>

namespace ingot {

bool fits_32_bits(Expr index) {
  return index.dtype() == DType::index && index->bounds.low > INT32_MIN && index->bounds.high <= INT32_MAX;
}

bool is_aligned_vector(Expr place) {
  const Expr offset = place[0];
  const int64_t bytes = place->lanes * size_of(place.dtype());
  return offset.is(Op::ramp) && offset[1] == 1 && place[1]->lanes == 1 && bytes >= 4 &&
         INGOT_GPU_ALIGNMENT % bytes == 0 && offset[0] % place->lanes == 0;
}

}  // namespace ingot
