// The fused graph from the model's side: where each node's work is done, and what keeps those places apart.
#pragma once

#include <set>
#include <unordered_map>

#include "compiler/driver/explain/decisions.hpp"
#include "compiler/driver/explain/explanation.hpp"
#include "compiler/plan/program.hpp"

namespace ingot {

/// A site is a group, by its position in the Fusion.
class Sites {
 public:
  /// One of a site's nodes.
  struct Work {
    size_t site = 0;
    const Node* node = nullptr;
    bool is_inlined = false;
  };

  Sites(const Graph& graph, const Fusion& fusion, const Program& program, const Decisions& decisions);

  /// In the plan's order.
  [[nodiscard]] std::vector<Work> work_from(const std::set<size_t>& origins) const;
  [[nodiscard]] const Explanation::Site& describe(size_t site) const { return sites_[site]; }
  [[nodiscard]] const Group& group(size_t site) const { return fusion_.groups[site]; }
  [[nodiscard]] Explanation::Place with_neighbours(size_t site) const;

 private:
  /// A read of what another site stores.
  struct Link {
    size_t producer = 0;
    size_t consumer = 0;
    ValueId value = 0;
    /// The first on the way from a member of the consumer, through inlined nodes, to the value.
    std::optional<JoinObstacle> obstacle;
    const Node* reader = nullptr;  ///< that met the obstacle, or else that member
  };

  void follow_inputs(const Node& node, const Link& so_far);
  [[nodiscard]] std::vector<Explanation::Reason> reasons_for(const Link& link) const;
  [[nodiscard]] std::optional<Explanation::Reason> reason_not_chained(const Link& link) const;

  const Graph& graph_;
  const Fusion& fusion_;
  const Decisions& decisions_;
  std::unordered_map<const Node*, size_t> sites_of_members_;
  std::vector<Explanation::Site> sites_;
  std::vector<Work> work_;
  std::vector<Link> links_;
};

}  // namespace ingot
