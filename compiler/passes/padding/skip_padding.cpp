// Tries each shape that a batch of tokens may have. token_flow.hpp has the proof, and pack_tokens.hpp the
// rewrite.
#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/passes/padding/pack_tokens.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// Those of the masks and the token numbers come first, and then those of embedded tokens.
std::vector<Batch> possible_batches(const Graph& graph, const PassContext& context) {
  constexpr size_t most_batches = 4;
  std::vector<Batch> batches;
  for (const size_t rank : {2, 3}) {
    for (const Port& input : graph.inputs) {
      const Shape& shape = graph.shape(input.value);
      if (shape.size() != rank || shape[0] == 0 || shape[1]->bounds.high <= 1) continue;
      if (rank == 3 && graph.inputs.size() == 1) continue;  // there is no mask
      if (!context.padding_mask.empty() && input.name != context.padding_mask) continue;
      const Batch batch{shape[0], shape[1]};
      if (batches.size() < most_batches && std::ranges::count(batches, batch) == 0) batches.push_back(batch);
    }
  }
  return batches;
}

std::optional<PaddingObstacle> obstacle_in_use(const TokenFlow& flow, const Logits& logits,
                                               const PassContext& context) {
  constexpr size_t most_conditions = 256;
  if (context.target.gpu) return {{"a GPU would have to wait for the CPU to count them", false}};
  if (context.padding_mask.empty() && flow.batch.samples == 1 && !flow.batch.length.is(Op::constant))
    return {{"a single sample of a free length is seldom padded", false}};
  const auto is_masked = [&](const Need& need) { return need.condition != true; };
  if (flow.contests.empty() && std::ranges::none_of(flow.needs, is_masked))
    return {{"no mask says which they are", false}};
  if (flow.needs.size() + logits.bounds.size() > most_conditions)
    return {{"too many nodes have a say in which they are", false}};
  return std::nullopt;
}

/// One for each node of the model that has a part in the tokens' products or in what follows them.
Changes all_tokens_kept(const Graph& graph, const TokenFlow& flow, const std::string& reason) {
  Changes changes;
  for (const Node& node : graph.nodes) {
    if (node.outputs.empty() || !flow.is_late[node.output()]) continue;
    if (changes.empty() || changes.back().origin != node.origin)
      changes.push_back({.kind = Change::Kind::all_tokens, .origin = node.origin, .reason = reason});
  }
  return changes;
}

}  // namespace

Changes skip_padding(Graph& graph, const PassContext& context) {
  if (std::ranges::none_of(graph.nodes, is_heavy)) return {};
  Changes kept;
  for (const Batch& batch : possible_batches(graph, context)) {
    const TokenFlow flow = follow_tokens(graph, batch);
    if (flow.first_product == nullptr) continue;
    const Logits logits = flow.obstacle ? Logits{.obstacle = flow.obstacle} : bound_logits(graph, flow);
    const auto obstacle = logits.obstacle ? logits.obstacle : obstacle_in_use(flow, logits, context);
    if (!obstacle) {
      Changes changes = pack_tokens(graph, flow, logits);
      return clean_up(graph, std::move(changes));
    }
    if (obstacle->is_leak && !context.padding_mask.empty()) {
      throw Error(fmt::format("--skip-padding cannot skip the tokens that {} marks, as {}",
                              in_quotes(context.padding_mask), obstacle->text),
                  "with --disabled-pass skip-padding, they are computed and then set to zero");
    }
    if (kept.empty()) kept = all_tokens_kept(graph, flow, obstacle->text);
  }
  return kept;
}

}  // namespace ingot
