// Deal the keys out into 2 k groups. The k-th smallest of the groups' minima is a bound that at least k keys
// meet, and on average only 1.4 k do. So two passes on whole vectors leave a short list to sort.
#include "compiler/schedule/cpu/routines/selection.hpp"

#include <cstdint>

#include "compiler/schedule/cpu/routines/position_list.hpp"
#include "compiler/schedule/cpu/routines/routines.hpp"

namespace ingot {
namespace {

class Selector {
 public:
  Selector(Lowering& lowering, const ElementRun& run, Expr k, bool takes_largest)
      : lowering_(lowering),
        code_(lowering.code),
        run_(run),
        k_(k),
        takes_largest_(takes_largest),
        lanes_(PositionList::lanes_for(lowering.target)),
        groups_(round_up(2 * k, lanes_)),
        list_(lowering, key_of(run.start).dtype(), round_up(run.most_length, lanes_)) {}

  SortList select() {
    const Expr is_worth_filtering = 2 * groups_ <= run_.length;
    const Expr count = is_worth_filtering == false ? run_.length : code_.let("count", run_.length);
    code_.branch(
        is_worth_filtering, [&] { code_.assign(count, list_those_within(find_bound())); },
        [&] { list_all(); });
    list_.sort(count);
    return list_;
  }

 private:
  /// The elements that are wanted have the smallest keys.
  [[nodiscard]] Expr key_of(Expr element) const { return sort_key(element, takes_largest_); }

  [[nodiscard]] Expr element(Expr position) const {
    return rebuild(run_.start, {run_.start[0] + position, true});
  }

  void list_all() {
    code_.vector_loop("position", run_.length, lanes_, [&](Expr position) {
      code_.store(list_.key(position), key_of(element(position)));
      code_.store(list_.item(position), position);
    });
  }

  /// Leaves out a last round of the deal that is not whole, which only loosens the bound.
  Expr find_bound() {
    constexpr int64_t rounds_per_block = 8;  // so that memory is read nearly in order
    const Expr rounds = run_.length / groups_;
    code_.vector_loop("group", groups_, lanes_, [&](Expr group) {
      code_.store(list_.key(group), identity_of(Op::min, list_.key(0).dtype()));
      code_.store(list_.item(group), group);
    });
    code_.loop("block", ceil_div(rounds, rounds_per_block), [&](Expr block) {
      const Expr first = block * rounds_per_block;
      code_.loop("vector", groups_ / lanes_, [&](Expr vector) {
        const Expr place = masked_vector(list_.key(vector * lanes_), lanes_, true);
        const Expr minima = code_.let("minima", place);
        code_.loop("round", min(rounds - first, rounds_per_block), [&](Expr round) {
          const Expr start = element((first + round) * groups_ + vector * lanes_);
          code_.assign(minima, min(minima, key_of(masked_vector(start, lanes_, true))));
        });
        code_.store(place, minima);
      });
    });
    list_.sort(groups_);
    return code_.let("bound", list_.key(k_ - 1));
  }

  /// Gives how many it has listed. Once there are k, a later key that only equals the bound has no chance.
  Expr list_those_within(Expr bound) {
    const PositionList found(lowering_, list_.item(0));
    for_each_vector(code_, run_.length, lanes_, [&](Expr first, Expr mask) {
      const Expr keys = code_.let("keys", key_of(masked_vector(element(first), lanes_, mask)));
      code_.branch(any_lane(keys <= bound), [&] {
        found.append(first, mask && (keys < bound || (eq(keys, bound) && found.count() < k_)));
      });
    });
    code_.loop("place", found.count(),
               [&](Expr place) { code_.store(list_.key(place), key_of(element(list_.item(place)))); });
    return found.count();
  }

  Lowering& lowering_;
  Code& code_;
  ElementRun run_;
  Expr k_;
  bool takes_largest_;
  int lanes_;
  Expr groups_;
  SortList list_;
};

}  // namespace

SortList select_first(Lowering& lowering, const ElementRun& run, Expr k, bool takes_largest) {
  return Selector(lowering, run, k, takes_largest).select();
}

}  // namespace ingot
