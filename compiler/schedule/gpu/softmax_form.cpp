#include "compiler/schedule/gpu/softmax_form.hpp"

#include <map>

namespace ingot::gpu {
namespace {

Expr without_roundings(Expr expr) {
  return replacing(Op::cast, [](Expr wide) {
    const bool is_rounding =
        wide[0].is(Op::cast) && is_half(wide[0].dtype()) && wide[0][0].dtype() == wide.dtype();
    return is_rounding ? wide[0][0] : wide;
  })(expr);
}

}  // namespace

std::optional<SoftmaxForm> as_softmax(Lowering& lowering, const Stage& stage, ValueId input, ValueId result) {
  SoftmaxForm form{variable("softmax.input", lowering.graph[input].type.dtype)};
  const Expr highest = variable("softmax.highest", DType::float32);
  const Expr total = variable("softmax.total", DType::float32);
  Lowering::Known known{{input, form.input}};
  std::map<Op, Expr> terms;
  for (const auto& [node, position, condition] : stage.members) {
    const auto* reduce = node->as<primitive::Reduce>();
    if (reduce == nullptr) {
      known[node->output()] = lowering.compute(*node, position, known);
      continue;
    }
    const Expr term = lowering.read({node->inputs[0], position}, known);
    if (term.dtype() != DType::float32 || !terms.emplace(reduce->combiner, term).second) return std::nullopt;
    known[node->output()] = reduce->combiner == Op::max ? highest : total;
  }
  if (terms.size() != 2 || !terms.contains(Op::max) || !terms.contains(Op::add)) return std::nullopt;
  form.logit = terms[Op::max];
  if (depends_on(form.logit, total)) return std::nullopt;

  const Expr difference = without_roundings(form.logit) - highest;
  const Expr power = without_roundings(terms[Op::add]);
  if (power != exp(difference) && power != exp(min(difference, 0))) return std::nullopt;
  Expr weight = cast(DType::float32, known.at(result));
  if (weight.is(Op::cast) && weight[0].is(Op::select)) {  // the choice was made on 16 bits
    weight = select(weight[0][0], cast(DType::float32, weight[0][1]), cast(DType::float32, weight[0][2]));
  }
  weight = without_roundings(weight);
  for (const Expr share : {power / total, power * (1 / total)}) {
    form.zeroes_nan = weight == select(ne(share, share), 0, share);
    if (form.zeroes_nan || weight == share) return form;
  }
  return std::nullopt;
}

}  // namespace ingot::gpu
