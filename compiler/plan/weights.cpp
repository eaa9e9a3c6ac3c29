#include "compiler/plan/weights.hpp"

#include <ingot/library.h>

#include <array>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

int64_t padded(int64_t bytes) { return round_up(bytes, int64_t{INGOT_BUFFER_ALIGNMENT}); }

PackedWeights as_weights(std::string key, const Tensor& tensor) {
  return {std::move(key), std::ssize(tensor.bytes()),
          [&tensor](const ByteSink& sink) { sink(tensor.bytes()); }};
}

}  // namespace

PackedWeights as_weights(const Graph& graph, ValueId constant) {
  return as_weights(fmt::format("%{}", constant), *graph[constant].constant);
}

PackedWeights string_table_of(const Graph& graph) { return as_weights("strings", *graph.strings); }

Weights::Weights(const Graph& graph, const std::vector<Variant>& variants) {
  if (graph.strings) add(string_table_of(graph));
  std::vector<const PackedWeights*> packings;
  for (const Variant& variant : variants) {
    for (const Step& step : variant.program.steps) {
      for (const Touch touch : touches_of(step)) {
        if (graph[touch.value].constant) add(as_weights(graph, touch.value));
      }
      const auto* launch = std::get_if<Launch>(&step);
      if (launch == nullptr) continue;
      for (const Argument& argument : launch->call.arguments) {
        if (const auto* packed = std::get_if<PackedWeights>(&argument)) packings.push_back(packed);
      }
    }
  }
  unpacked_bytes_ = bytes_;
  for (const PackedWeights* packed : packings) add(*packed);
}

void Weights::add(const PackedWeights& entry) {
  if (!offsets_.try_emplace(entry.key, bytes_).second) return;
  entries_.push_back(entry);
  bytes_ += padded(entry.bytes);
}

void Weights::write(const ByteSink& sink) const {
  constexpr std::array<std::byte, INGOT_BUFFER_ALIGNMENT> zeros{};
  for (const PackedWeights& entry : entries_) {
    int64_t written = 0;
    entry.write([&](std::span<const std::byte> piece) {
      written += std::ssize(piece);
      sink(piece);
    });
    invariant(written == entry.bytes, "packed weights are not the size that was announced");
    sink(std::span(zeros).first(padded(written) - written));
  }
}

}  // namespace ingot
