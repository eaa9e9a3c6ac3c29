#include "compiler/schedule/cpu/matmul/integer/excess.hpp"

#include <algorithm>
#include <array>

namespace ingot {
namespace {

constexpr int most_weight = 128;  // of one sign, in an int16 sum

using Quad = std::array<int64_t, 4>;

/// Takes from the largest weights of this sign, so that few are touched.
void trim_sum(std::span<int16_t> column, int64_t stride, const Quad& ks, int sign,
              std::vector<Excess>& taken) {
  const auto size_at = [&](int64_t k) { return std::max(sign * column[k * stride], 0); };
  int over = -most_weight;
  for (const int64_t k : ks) over += size_at(k);
  while (over > 0) {
    const int64_t k = std::ranges::max(ks, {}, size_at);
    const int part = std::min(over, size_at(k));
    column[k * stride] = static_cast<int16_t>(column[k * stride] - sign * part);
    taken.push_back({static_cast<uint16_t>(k), static_cast<int8_t>(sign * part)});
    over -= part;
  }
}

/// Moves one batch, as full as is safe, from `pending` to `words`.
void take_batch(std::vector<Excess>& pending, int64_t column, int64_t size, std::vector<uint16_t>& words) {
  std::vector<Excess> batch;
  std::array<int, 2> totals{};
  // Looking further would gain little, and take quadratic time.
  const auto first = pending.end() - std::min(std::ssize(pending), 4 * size);
  const auto takes = [&](Excess excess) {
    int& total = totals[excess.weight < 0 ? 1 : 0];
    if (std::ssize(batch) == size || total + std::abs(excess.weight) > most_weight) return false;
    total += std::abs(excess.weight);
    batch.push_back(excess);
    return true;
  };
  pending.erase(std::remove_if(first, pending.end(), takes), pending.end());
  batch.resize(size);
  words.push_back(static_cast<uint16_t>(column));
  for (const Excess excess : batch) words.push_back(excess.k);
  for (int64_t i = 0; i < size; i += 2) {
    words.push_back(static_cast<uint8_t>(batch[i].weight) + 256 * static_cast<uint8_t>(batch[i + 1].weight));
  }
}

}  // namespace

std::vector<std::vector<Excess>> trim(std::vector<int16_t>& panel, int64_t width) {
  std::vector<std::vector<Excess>> taken(width);
  for (int64_t step = 0; step * width < std::ssize(panel); step += 8) {
    for (const int64_t k : {step, step + 2}) {
      const Quad ks{k, k + 1, k + 4, k + 5};
      for (int64_t column = 0; column < width; ++column) {
        int sum = 0;
        int size = 0;
        for (const int64_t position : ks) {
          sum += panel[position * width + column];
          size += std::abs(panel[position * width + column]);
        }
        if (size + std::abs(sum) <= 2 * most_weight) continue;
        for (const int sign : {1, -1})
          trim_sum(std::span(panel).subspan(column), width, ks, sign, taken[column]);
      }
    }
  }
  return taken;
}

ExcessBatches::ExcessBatches(const ConstantPanels& matrix) {
  std::vector<std::vector<std::vector<Excess>>> panels;
  size_t total = 0;
  for (int64_t number = 0; number < matrix.count(); ++number) {
    std::vector<int16_t> panel = matrix.panel<int16_t>(number);
    for (const std::vector<Excess>& column : panels.emplace_back(trim(panel, matrix.width())))
      total += column.size();
  }
  // A larger batch is cheaper for each weight, but a column's last one is half empty.
  const size_t per_column = total / (panels.size() * matrix.width());
  size = per_column < 2 ? 2 : per_column < 10 ? 4 : 8;
  for (auto& columns : panels) {
    for (int64_t column = 0; column < matrix.width(); ++column) {
      while (!columns[column].empty()) take_batch(columns[column], column, size, words);
    }
    starts.push_back(static_cast<int32_t>(std::ssize(words) / words_per_batch()));
  }
}

}  // namespace ingot
