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

template <class Obstacle>
std::optional<Explanation::Reason> recorded_reason(const std::vector<Obstacles::OfRoot<Obstacle>>& records,
                                                   const Node* root) {
  const auto found = std::ranges::find(records, root, &Obstacles::OfRoot<Obstacle>::root);
  return found == records.end() ? std::nullopt : std::optional(reason_for(found->obstacle));
}

}  // namespace

Sites::Sites(const Graph& graph, const Fusion& fusion, const Program& program, const Decisions& decisions)
    : graph_(graph), fusion_(fusion), program_(program), decisions_(decisions) {
  std::vector<size_t> calls_of_groups;
  for (const Step& step : program.steps) {
    const auto* launch = std::get_if<Launch>(&step);
    if (launch == nullptr) continue;
    if (launch->kernel < decisions.scheduled_kernels) calls_of_groups.push_back(launches_.size());
    launches_.push_back(launch);
  }
  for (const Obstacles::ToJoining& gap : decisions.obstacles.to_joining)
    gaps_.try_emplace({gap.node, gap.input}, &gap);
  std::vector<Work> members;
  for (size_t site = 0; site < fusion.groups.size(); ++site) {
    const Node& root = fusion.groups[site].stages.front().root();
    if (!root.is_plan_step() && !is_assembled_in_place(graph, root))
      calls_of_sites_.emplace(site, calls_of_groups.at(calls_of_sites_.size()));
    for (const Stage& stage : fusion.groups[site].stages) {
      for (const Member& member : stage.members) {
        sites_of_members_.emplace(member.node, site);
        members.push_back({site, member.node});
      }
    }
  }
  invariant(calls_of_sites_.size() == calls_of_groups.size(), "the calls are not those of the groups");
  for (const Work& member : members) {
    work_.push_back(member);
    follow_inputs(*member.node, {.consumer = member.site, .member = member.node});
  }
}

/// Fusion bounds the depth of inlined nodes, and so of this.
void Sites::follow_inputs(const Node& node, const Link& so_far) {
  for (const ValueId input : node.inputs) {
    const Node* producer = fusion_.producers[input];
    if (producer == nullptr) continue;
    Link link = so_far;
    if (const auto gap = gaps_.find({&node, input}); link.gap == nullptr && gap != gaps_.end())
      link.gap = gap->second;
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

Explanation::Site Sites::describe(size_t site) const {
  if (const auto number = calls_of_sites_.find(site); number != calls_of_sites_.end()) {
    const auto& [kernel, call] = *launches_[number->second];
    return {number->second, program_.kernels[kernel].name, call.kernel.is_on_gpu() ? "gpu" : "cpu",
            call.nodes};
  }
  const Node& root = fusion_.groups[site].stages.front().root();
  Explanation::Site described{.name = root.is_plan_step() ? name_of_step(root) : "a concatenation in place"};
  if (root.origin != 0) described.nodes = {graph_.origins[root.origin]};
  return described;
}

/// Chaining only ever overcomes the rules about products.
std::optional<Explanation::Reason> Sites::reason_not_chained(const Link& link) const {
  const Stage& before = fusion_.groups[link.producer].stages.back();
  const Stage& after = fusion_.groups[link.consumer].stages.front();
  const bool meets_product =
      link.gap->obstacle == JoinObstacle::product && (is_heavy(before.root()) || !before.reduced.empty());
  const bool leaves_product = is_heavy(before.root()) && !after.reduced.empty();
  if (!meets_product && !leaves_product) return std::nullopt;
  if (!decisions_.without_chaining.empty())
    return Explanation::Reason{"pass-off", decisions_.without_chaining};
  return recorded_reason(decisions_.obstacles.to_chaining, &before.root());
}

std::vector<Explanation::Reason> Sites::reasons_for(const Link& link) const {
  if (!decisions_.without_fusing.empty()) return {{"pass-off", decisions_.without_fusing}};
  const Node* producer = fusion_.producers[link.value];
  if (producer->is_plan_step()) return {reason_for(JoinObstacle::plan_step)};
  invariant(link.gap != nullptr, "fusion gave no reason for keeping two kernels apart");
  std::vector reasons{reason_for(link.gap->obstacle)};
  if (auto reason = reason_not_chained(link)) reasons.push_back(std::move(*reason));
  const Node& root = fusion_.groups[link.producer].stages.front().root();
  if (auto reason = recorded_reason(decisions_.obstacles.to_inlining, &root)) {
    reason->text =
        fmt::format("{} is not computed where it is read: {}",
                    root.origin == 0 ? "a copy" : in_quotes(graph_.origins[root.origin]), reason->text);
    reasons.push_back(std::move(*reason));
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
    const Node* reader = link.gap != nullptr ? link.gap->node : link.member;
    (leads_here ? place.producers : place.consumers)
        .push_back({describe(leads_here ? link.producer : link.consumer), graph_.origins[reader->origin],
                    reasons_for(link)});
  }
  return place;
}

}  // namespace ingot
