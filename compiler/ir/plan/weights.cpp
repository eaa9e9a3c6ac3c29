#include "compiler/ir/plan/weights.hpp"

#include <ingot/library.h>

#include <array>
#include <utility>

#include "compiler/ir/expr/scalar.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

int64_t padded(int64_t bytes) { return round_up(bytes, int64_t{INGOT_BUFFER_ALIGNMENT}); }

}  // namespace

int64_t Weights::add(int64_t bytes, const Source& source) {
  parts_.emplace_back(bytes, source);
  return std::exchange(bytes_, bytes_ + padded(bytes));
}

void Weights::write(const Sink& sink) const {
  constexpr std::array<std::byte, INGOT_BUFFER_ALIGNMENT> zeros{};
  for (const auto& [bytes, source] : parts_) {
    int64_t written = 0;
    source([&](std::span<const std::byte> piece) {
      written += std::ssize(piece);
      sink(piece);
    });
    invariant(written == bytes, "packed weights are not the size that was announced");
    sink(std::span(zeros).first(padded(written) - written));
  }
}

}  // namespace ingot
