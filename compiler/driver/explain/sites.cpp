#include "compiler/driver/explain/sites.hpp"

#include <algorithm>

#include "compiler/driver/explain/reasons.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

std::string name_of_step(const Node& step) {
  if (step.is<primitive::Require>()) return "a check of sizes";
  if (step.is<primitive::ReadSize>()) return "the reading of a size";
  if (step.is<primitive::Draw>()) return "the drawing of a random key";
  if (step.is<primitive::External>()) return "an external call";
  if (step.is<primitive::Assign>()) return "an assignment to variables";
  if (step.is<primitive::Append>()) return "an appending to a variable";
  if (step.is<primitive::If>()) return "the start of a branch";
  if (step.is<primitive::Else>()) return "the start of the other branch";
  return step.is<primitive::Loop>() ? "the start of a loop" : "the end of a branch or loop";
}

std::vector<Explanation::Site> calls_of_groups(const Program& program, size_t scheduled_kernels) {
  std::vector<Explanation::Site> calls;
  for (size_t number = 0; const Step& step : program.steps) {
    if (!std::holds_alternative<Launch>(step)) continue;
    const auto& [kernel, call] = std::get<Launch>(step);
    if (kernel < scheduled_kernels) {
      calls.push_back(
          {number, program.kernels[kernel].name, call.kernel.is_on_gpu() ? "gpu" : "cpu", call.nodes});
    }
    ++number;
  }
  return calls;
}

}  // namespace

Sites::Sites(const Graph& graph, const Fusion& fusion, const Program& program, const Decisions& decisions)
    : graph_(graph), fusion_(fusion), decisions_(decisions) {
  const std::vector<Explanation::Site> calls = calls_of_groups(program, decisions.scheduled_kernels);
  size_t next_call = 0;
  std::vector<Work> members;
  for (size_t site = 0; site < fusion.groups.size(); ++site) {
    const Node& root = fusion.groups[site].stages.front().root();
    if (root.is_plan_step() || is_assembled_in_place(graph, root)) {
      sites_.push_back({.name = root.is_plan_step() ? name_of_step(root) : "a concatenation in place"});
      if (root.origin != 0) sites_.back().nodes = {graph.origins[root.origin]};
    } else {
      sites_.push_back(calls.at(next_call++));
    }
    if (fusion.groups[site].repeats_stages()) continue;
    for (const Stage& stage : fusion.groups[site].stages) {
      for (const Member& member : stage.members) {
        sites_of_members_.emplace(member.node, site);
        members.push_back({site, member.node});
      }
    }
  }
  invariant(next_call == calls.size(), "the calls are not those of the groups");
  for (const Work& member : members) {
    work_.push_back(member);
    follow_inputs(*member.node, {.consumer = member.site, .reader = member.node});
  }
}

/// Fusion bounds the depth of inlined nodes, and so of this.
void Sites::follow_inputs(const Node& node, const Link& so_far) {
  for (const ValueId input : node.inputs) {
    const Node* producer = fusion_.producers[input];
    if (producer == nullptr) continue;
    Link link = so_far;
    if (!link.obstacle && decisions_.obstacles.to_joining.contains({&node, input})) {
      link.obstacle = decisions_.obstacles.to_joining.at({&node, input});
      link.reader = &node;
    }
    const auto site = sites_of_members_.find(producer);
    if (site == sites_of_members_.end()) {
      work_.push_back({link.consumer, producer, true});
      follow_inputs(*producer, link);
    } else if (site->second != link.consumer) {
      link.producer = site->second;
      link.value = input;
      links_.push_back(link);
    }
  }
}

std::vector<Sites::Work> Sites::work_from(const std::set<size_t>& origins) const {
  std::vector<Work> found;
  std::ranges::copy_if(work_, std::back_inserter(found),
                       [&](const Work& work) { return origins.contains(work.node->origin); });
  return found;
}

/// Chaining only ever overcomes the rules about products.
std::optional<Explanation::Reason> Sites::reason_not_chained(const Link& link) const {
  const Stage& before = fusion_.groups[link.producer].stages.back();
  const Stage& after = fusion_.groups[link.consumer].stages.front();
  const bool meets_product =
      link.obstacle == JoinObstacle::product && (is_heavy(before.root()) || !before.reduced.empty());
  const bool leaves_product = is_heavy(before.root()) && !after.reduced.empty();
  if (!meets_product && !leaves_product) return std::nullopt;
  if (!decisions_.without_chaining.empty())
    return Explanation::Reason{"pass-off", decisions_.without_chaining};
  const auto& obstacles = decisions_.obstacles.to_chaining;
  return obstacles.contains(&before.root()) ? std::optional(reason_for(obstacles.at(&before.root())))
                                            : std::nullopt;
}

std::vector<Explanation::Reason> Sites::reasons_for(const Link& link) const {
  if (!decisions_.without_fusing.empty()) return {{"pass-off", decisions_.without_fusing}};
  const Node* producer = fusion_.producers[link.value];
  if (producer->is_plan_step()) return {reason_for(JoinObstacle::plan_step)};
  invariant(link.obstacle.has_value(), "fusion gave no reason for keeping two kernels apart");
  std::vector reasons{reason_for(*link.obstacle)};
  if (auto reason = reason_not_chained(link)) reasons.push_back(std::move(*reason));
  const Node& root = fusion_.groups[link.producer].stages.front().root();
  if (decisions_.obstacles.to_inlining.contains(&root)) {
    const auto [rule, text] = reason_for(decisions_.obstacles.to_inlining.at(&root));
    const std::string name = root.origin == 0 ? "a copy" : in_quotes(graph_.origins[root.origin]);
    reasons.push_back({rule, name + " is not computed where it is read: " + text});
  }
  return reasons;
}

Explanation::Place Sites::with_neighbours(size_t site) const {
  Explanation::Place place{describe(site)};
  std::set<std::pair<size_t, size_t>> seen;  // the first link is the one that parted them
  for (const Link& link : links_) {
    const bool leads_here = link.consumer == site;
    if ((!leads_here && link.producer != site) || !seen.emplace(link.producer, link.consumer).second)
      continue;
    (leads_here ? place.producers : place.consumers)
        .push_back({describe(leads_here ? link.producer : link.consumer), graph_.origins[link.reader->origin],
                    reasons_for(link)});
  }
  return place;
}

}  // namespace ingot
