#include "compiler/schedule/cpu/routines/routines.hpp"

#include <cstdint>
#include <string>
#include <variant>

#include "compiler/schedule/cpu/forest/forest.hpp"
#include "compiler/schedule/cpu/small_units.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {

std::string emit_algorithm(Lowering& lowering, const Node& routine) {
  const auto& kind = routine.as<primitive::Routine>()->algorithm->kind;
  if (const auto* scan = std::get_if<algorithm::Scan>(&kind)) {
    emit_scan(lowering, routine, *scan);
    return "scan";
  }
  if (const auto* top_k = std::get_if<algorithm::TopK>(&kind)) {
    emit_top_k(lowering, routine, *top_k);
    return "top_k";
  }
  if (const auto* suppression = std::get_if<algorithm::Suppression>(&kind)) {
    emit_suppression(lowering, routine, *suppression);
    return "suppression";
  }
  if (std::holds_alternative<algorithm::Forest>(kind)) {
    emit_forest(lowering, routine);
    return "forest";
  }
  if (std::holds_alternative<algorithm::SortRows>(kind)) {
    emit_sort_rows(lowering, routine);
    return "sort";
  }
  emit_true_positions(lowering, routine);
  return "positions";
}

void parallel_jobs(Code& code, Expr count, Expr cycles, const Code::LoopBody& job) {
  constexpr int64_t cycles_per_task = 10000;
  visit_in_tasks(code, {count}, cycles, [&](const Exprs& unit) { job(unit[0]); }, cycles_per_task);
}

void for_each_vector(Code& code, Expr count, int lanes,
                     const std::function<void(Expr first, Expr mask)>& visit) {
  const Expr rest = count % lanes;
  code.loop("vector", count / lanes, [&](Expr vector) { visit(vector * lanes, true); });
  code.branch(rest > 0, [&] { visit(count - rest, ramp(0, 1, lanes) < rest); });
}

Expr masked_vector(Expr place, int lanes, Expr mask) {
  return load(place->name, place.dtype(), ramp(place[0], 1, lanes), mask);
}

}  // namespace ingot
