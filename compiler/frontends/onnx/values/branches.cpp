#include "compiler/frontends/onnx/values/branches.hpp"

#include <optional>
#include <string>

#include "compiler/ops/core/control_flow.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

struct Attempt {
  Data results;
  std::optional<std::string> refusal;
};

Attempt attempt(const std::function<Data()>& build) try { return {build()}; } catch (const Error& error) {
  if (!error.hint().empty()) throw;  // the user can do something about it now
  return {.refusal = error.what()};
}

Data join(Branch& branch, Builder& graph, const Data& first, const Data& second) {
  if (first.size() != second.size()) {
    refuse("its branches give {} and {} outputs", first.size(), second.size());
  }
  Forms forms;
  for (size_t i = 0; i < first.size(); ++i) {
    const std::optional<Form> form = common_form(form_of(first[i]), form_of(second[i]));
    if (!form) throw RanksDiffer();
    forms.push_back(*form);
  }
  return from_values(branch.join([&] { return to_values(graph, first, forms); },
                                 [&] { return to_values(graph, second, forms); }),
                     forms);
}

}  // namespace

Data either(Builder& graph, Expr condition, const std::function<Data()>& first,
            const std::function<Data()>& second) {
  Branch branch(graph, condition);
  const Attempt taken = attempt(first);
  if (taken.refusal) {
    branch.drop_first(*taken.refusal);
    return second();
  }
  branch.otherwise();
  const Attempt other = attempt(second);
  if (!other.refusal) return join(branch, graph, taken.results, other.results);
  branch.drop_second(*other.refusal);
  return taken.results;
}

}  // namespace ingot
