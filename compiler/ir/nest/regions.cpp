#include "compiler/ir/nest/regions.hpp"

#include <algorithm>
#include <unordered_map>

namespace ingot::nest {
namespace {

/// A width from here on stands for any. The product of two still fits 64 bits.
constexpr int64_t unbounded = int64_t{1} << 30;

/// The values from `low` to `low + width`. A width says more than a second end would: both ends of a clamped
/// window are formulas, and the simplifier cannot tell that they stay close.
struct Span {
  Expr low = 0;
  int64_t width = unbounded;
};

bool is_divided_by_constant(Expr index) { return index.is(Op::div) && index[1].as_integer() > 0; }

/// At least a - b, and at least zero.
int64_t most_ahead(Expr a, Expr b, int& budget) {
  int64_t best = std::clamp<int64_t>((a - b)->bounds.high, 0, unbounded);
  if (best == 0 || --budget < 0) return best;
  const auto improve = [&](bool needs_both, int64_t first, int64_t second) {
    best = std::min(best, needs_both ? std::max(first, second) : std::min(first, second));
  };
  const auto part = [&](Expr x, Expr y) { return most_ahead(x, y, budget); };
  if (b.is(Op::min)) {
    improve(true, part(a, b[0]), part(a, b[1]));
  } else if (a.is(Op::max)) {
    improve(true, part(a[0], b), part(a[1], b));
  } else {
    if (a.is(Op::min)) improve(false, part(a[0], b), part(a[1], b));
    if (b.is(Op::max)) improve(false, part(a, b[0]), part(a, b[1]));
  }
  if (is_divided_by_constant(a) && b.is(Op::div) && a[1] == b[1]) {
    const int64_t ahead = part(a[0], b[0]);
    if (ahead < unbounded) best = std::min(best, *ceil_div(ahead, a[1]).as_integer());
  }
  return best;
}

int64_t most_ahead(Expr a, Expr b) {
  int budget = 200;
  return most_ahead(a, b, budget);
}

Span united(const Span& a, const Span& b) {
  if (a.width >= unbounded || b.width >= unbounded) return {};
  const int64_t a_ahead = most_ahead(a.low, b.low);
  const int64_t b_ahead = most_ahead(b.low, a.low);
  const Expr low = a_ahead == 0 ? a.low : b_ahead == 0 ? b.low : min(a.low, b.low);
  return {low, std::max(a.width + a_ahead, b.width + b_ahead)};
}

class Spans {
 public:
  explicit Spans(const Exprs& fixed) : fixed_(fixed) {}

  Span of(Expr index) {
    if (const auto found = known_.find(index); found != known_.end()) return found->second;
    Span span = is_fixed(index) ? Span{index, 0} : from_operands(index);
    const auto [low, high] = index->bounds;
    if (low > -unbounded && high < unbounded && high - low < span.width) span = {low, high - low};
    return known_[index] = span.width < unbounded ? span : Span{};
  }

 private:
  [[nodiscard]] bool is_fixed(Expr index) const {
    bool result =
        !index->contains(Op::element) && !index->contains(Op::reduce) && !index->contains(Op::check);
    for_each(Op::counter, index, [&](Expr each) { result = result && std::ranges::count(fixed_, each) > 0; });
    return result;
  }

  Span from_operands(Expr index) {
    switch (index->op) {
      case Op::add: return of_sum(index->operands);
      case Op::mul: return of_product(index->operands);
      case Op::div: return is_divided_by_constant(index) ? of_quotient(of(index[0]), index[1]) : Span{};
      case Op::min:
      case Op::max: {
        const Span a = of(index[0]);
        const Span b = of(index[1]);
        return {make(index->op, {a.low, b.low}), std::max(a.width, b.width)};
      }
      case Op::select:
      case Op::when: return united(of(index[1]), of(index[2]));
      case Op::check: return of(index[1]);
      default: return {};
    }
  }

  Span of_sum(const Exprs& terms) {
    Span sum{0, 0};
    for (const Expr term : terms) sum = {sum.low + of(term).low, sum.width + of(term).width};
    return sum;
  }

  Span of_product(const Exprs& factors) {
    if (factors.size() != 2) return {};
    const size_t constant = factors[0].is(Op::constant) ? 0 : 1;
    const int64_t scale = factors[constant].as_integer().value_or(unbounded);
    if (scale <= -unbounded || scale >= unbounded) return {};
    const Span span = of(factors[1 - constant]);
    return {(scale < 0 ? span.low + span.width : span.low) * scale, span.width * std::abs(scale)};
  }

  static Span of_quotient(const Span& span, Expr divisor) {
    if (span.width >= unbounded) return {};
    const Expr low = span.low / divisor;
    const auto exact = ((span.low + span.width) / divisor - low).as_integer();
    return {low, exact.value_or(*ceil_div(span.width, divisor).as_integer())};
  }

  const Exprs& fixed_;
  std::unordered_map<Expr, Span> known_;
};

Span span_of(const std::vector<Read>& reads, Spans& spans, const std::function<Expr(const Read&)>& index) {
  Span all = spans.of(index(reads.front()));
  for (const Read& read : reads) {
    Span span = spans.of(index(read));
    // A read that happens only in a loop's first round can as well move along with the rest in later ones.
    span.low = span.low + (all.low - zeroing(read.zeros)(all.low));
    all = united(all, span);
  }
  return all;
}

}  // namespace

Region region_of(const std::vector<Read>& reads, const Shape& shape, const Exprs& fixed) {
  Spans spans(fixed);
  Region region;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    // Every read is in range, so clamping changes none. It makes them comparable if some are clamped already.
    const Span plain = span_of(reads, spans, [&](const Read& read) { return read.indices[axis]; });
    const Span clamped = span_of(
        reads, spans, [&](const Read& read) { return clamp(read.indices[axis], 0, shape[axis] - 1); });
    const auto is_part = [&](const Span& span) {
      return span.width < unbounded && span.width + 1 < shape[axis]->bounds.high;
    };
    const Span& span = clamped.width < plain.width ? clamped : plain;
    region.begin.push_back(is_part(span) ? span.low : 0);
    region.extents.push_back(is_part(span) ? span.width + 1 : shape[axis]);
  }
  return region;
}

}  // namespace ingot::nest
