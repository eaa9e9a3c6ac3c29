#include "compiler/frontends/onnx/graph/size_hints.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {
namespace {

/// The axes, in classes that are taken to be equal.
class Classes {
 public:
  /// Some files call every free axis "dynamic". So a name that one input repeats starts out as several.
  explicit Classes(const NamedAxes& axes) : axes_(axes) {
    std::map<std::pair<std::string, int>, size_t> firsts;
    for (size_t number = 0; number < axes.size(); ++number) {
      numbers_.emplace(axes[number].size, number);
      leaders_.push_back(firsts.try_emplace({axes[number].name, axes[number].repeat}, number).first->second);
    }
  }
  Classes(const Classes&) = delete;
  Classes& operator=(const Classes&) = delete;

  /// Null for any other size.
  [[nodiscard]] const NamedAxis* axis_of(Expr size) const {
    const auto found = numbers_.find(size);
    return found == numbers_.end() ? nullptr : &axes_[found->second];
  }

  /// `formula`, with each axis's size replaced by that of the first in its class.
  Expr assumed(Expr formula) { return assuming_(formula); }

  /// Joins the like-named classes that `condition` compares.
  void join_compared(Expr condition) {
    for_each(Op::eq, assumed(condition), [&](Expr test) {
      const NamedAxis* a = axis_of(test[0]);
      const NamedAxis* b = axis_of(test[1]);
      if (a == nullptr || b == nullptr || a->name != b->name) return;
      const auto [first, second] = std::minmax({leader_of(*a), leader_of(*b)});
      std::ranges::replace(leaders_, second, first);
      assuming_ = rewriter();
    });
  }

 private:
  [[nodiscard]] size_t leader_of(const NamedAxis& axis) const { return leaders_[&axis - axes_.data()]; }

  [[nodiscard]] Rewriter rewriter() const {
    return replacing(Op::size, [this](Expr size) {
      const NamedAxis* axis = axis_of(size);
      return axis == nullptr ? size : axes_[leader_of(*axis)].size;
    });
  }

  const NamedAxes& axes_;
  std::unordered_map<Expr, size_t> numbers_;
  std::vector<size_t> leaders_;
  Rewriter assuming_ = rewriter();
};

/// Those of its checks and branches, and those that it has given a name. A check in a loop counts with the
/// sizes that the carried values start with.
Exprs formulas_of(const Graph& graph) {
  Exprs formulas;
  std::unordered_map<Expr, Expr> first_values;
  Rewriter at_first = replacing(Op::size, [&](Expr size) {
    const auto found = first_values.find(size);
    return found != first_values.end() ? found->second : size;
  });
  for (const Node& node : graph.nodes) {
    if (const auto* check = node.as<primitive::Require>()) formulas.push_back(at_first(check->condition));
    if (const auto* branch = node.as<primitive::If>()) formulas.push_back(branch->condition);
    const auto* assign = node.as<primitive::Assign>();
    for (size_t i = 0; assign != nullptr && i < assign->sizes.size(); ++i) {
      if (node.outputs.empty()) formulas.push_back(assign->values[i]);
      if (assign->values[i].is(Op::size)) first_values.emplace(assign->sizes[i], at_first(assign->values[i]));
    }
  }
  return formulas;
}

}  // namespace

SizeHints all_hints(const NamedAxes& axes) {
  std::map<std::string, Expr> firsts;
  SizeHints hints;
  for (const NamedAxis& axis : axes) {
    const auto [first, is_new] = firsts.try_emplace(axis.name, axis.size);
    if (!is_new) hints.emplace(axis.size, first->second);
  }
  return hints;
}

SizeHints useful_hints(const Graph& graph, const NamedAxes& axes) {
  Classes classes(axes);
  std::set<std::string> useful;
  std::unordered_map<Expr, Expr> firsts;  // by what the hints make of them
  for (const Expr formula : formulas_of(graph)) {
    classes.join_compared(formula);
    const bool repeats = firsts.try_emplace(classes.assumed(formula), formula).first->second != formula;
    std::unordered_set<Expr> seen;
    for_each(Op::size, formula, [&](Expr size) {
      const NamedAxis* axis = classes.axis_of(size);
      if (axis != nullptr && (!seen.insert(classes.assumed(size)).second || repeats))
        useful.insert(axis->name);
    });
  }
  SizeHints hints;
  for (const NamedAxis& axis : axes) {
    const Expr assumed = classes.assumed(axis.size);
    if (assumed != axis.size && useful.contains(axis.name)) hints.emplace(axis.size, assumed);
  }
  return hints;
}

}  // namespace ingot
