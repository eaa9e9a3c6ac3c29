// Follows a node through the stages: the importer, each pass, and fusion.
#include "compiler/driver/explain/explain.hpp"

#include <fmt/core.h>

#include "compiler/driver/explain/hidden_keys.hpp"
#include "compiler/driver/explain/sites.hpp"
#include "compiler/driver/explain/subject.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using Event = Explanation::Event;
using Origins = std::set<size_t>;

/// The text goes after "it" or "a part of it".
Event event_of(const Change& change, const std::string& pass, const std::string& replacement) {
  using enum Change::Kind;
  const std::string other = in_quotes(replacement);
  if (change.kind == folded)
    return {"folded", pass, "", "was computed at compile time, as its inputs are constants"};
  if (change.kind == merged)
    return {"merged", pass, replacement, "was merged with " + other + ", which computes the same"};
  if (change.kind == in_weights)
    return {"absorbed", pass, replacement, "was moved into the weights and bias of " + other};
  if (change.kind == in_wider_product)
    return {"absorbed", pass, replacement,
            "became some columns of one wider product, under the name " + other};
  if (change.kind == in_integers)
    return {"absorbed", pass, "", "was moved into the integer arithmetic of the nodes after it"};
  if (change.kind == split)
    return {"split", pass, "", "had its sum cut into parts that run side by side, and a sum over those"};
  if (change.kind == hoisted)
    return {"hoisted", pass, "", "was moved out of its loop, as it is the same in every round"};
  if (change.kind == projected)
    return {"hoisted", pass, "", "multiplies the inputs of all rounds at once, before its loop"};
  if (change.kind == only_read_rows)
    return {"rows-skipped", pass, "", "skips the rows that no later node reads"};
  if (change.kind == only_live_tokens)
    return {"padding-skipped", pass, "",
            "is needed only for live tokens: the padded ones reach no output, and are skipped"};
  if (change.kind == all_tokens)
    return {"padding-kept", pass, "", "cannot skip padded tokens, as " + change.reason};
  return {"dead", pass, "", "was removed, as nothing needs its result"};
}

class Explainer {
 public:
  Explainer(const Graph& graph, const Sites& sites, const Decisions& decisions, bool has_gpu)
      : graph_(graph), sites_(sites), decisions_(decisions), has_gpu_(has_gpu) {}

  Explanation run(const Subject& subject) && {
    result_.node = subject.name;
    if (subject.nodes.empty()) {
      const std::string& owner = graph_.origins[subject.owner->origin];
      add({"unreached", "import", owner,
           "it was left out with its branch of " + in_quotes(owner) +
               ", which is never taken or can only fail"});
    }
    for (const ImportedNode* node : subject.nodes) add_import(*node);
    const std::vector<Sites::Work> own_work = sites_.work_from(origins_);
    add_passes(!own_work.empty());
    for (const Sites::Work& work : own_work) add_work(work);
    if (result_.events.empty()) add({"no-work", "import", "", "it needs no work of its own"});

    std::set<size_t> places;
    for (const Sites::Work& work : sites_.work_from(with_replacements(!own_work.empty())))
      places.insert(work.site);
    for (const size_t site : places) result_.places.push_back(sites_.with_neighbours(site));
    return std::move(result_);
  }

 private:
  void add(Event event) {
    if (seen_.insert(event.pass + event.text).second) result_.events.push_back(std::move(event));
  }

  void add_import(const ImportedNode& node) {
    using enum ImportedNode::Result;
    result_.op_type = node.op_type;
    origins_.insert(node.origin);
    const std::string prefix = graph_.origins[node.origin] + "/";
    if (node.end_origin > node.origin + 1 && node.subgraph_nodes.empty()) {
      add({"expanded", "import", "",
           "it calls a function, whose nodes have names that start with " + in_quotes(prefix)});
      for (size_t inner = node.origin + 1; inner < node.end_origin; ++inner) {
        if (graph_.origins[inner].starts_with(prefix)) origins_.insert(inner);
      }
    } else if (!node.subgraph_nodes.empty()) {
      add({"expanded", "import", "",
           "the nodes of its subgraphs go by their own names, such as " +
               in_quotes(node.subgraph_nodes.front())});
    }
    if (node.result == constant) add({"folded", "import", "", "its result is a constant"});
    if (node.result == sizes)
      add({"sizes", "import", "", "it was reduced to formulas of sizes: " + node.formulas});
    if (node.result == passed_on)
      add({"passed-on", "import", "", "it only passes on a tensor that is there already"});
    is_settled_ = is_settled_ || node.result != computed;
  }

  /// Passes leave dead nodes behind when they replace one, so being dead is only news if there is no other.
  void add_passes(bool has_work) {
    std::optional<Event> removal;
    for (const auto& [pass, changes] : decisions_.passes) {
      for (const Change& change : changes) {
        const bool is_own = origins_.contains(change.origin);
        const bool is_replacement = origins_.contains(change.replacement);
        if (is_replacement && !is_own) {
          const std::string& other = graph_.origins[change.origin];
          add({"took-over", pass, other, "it took over work from " + in_quotes(other)});
        }
        if (!is_own || is_replacement) continue;
        Event event = event_of(change, pass, graph_.origins[change.replacement]);
        const bool is_partial = has_work && (event.kind == "folded" || event.kind == "merged");
        event.text = (is_partial ? "a part of it " : "it ") + event.text;
        if (change.kind != Change::Kind::dead) {
          is_settled_ = true;
          add(std::move(event));
        } else if (!removal) {
          removal = std::move(event);
        }
      }
    }
    if (removal && !has_work && !is_settled_) add(std::move(*removal));
  }

  void add_work(const Sites::Work& work) {
    const Explanation::Site& site = sites_.describe(work.site);
    const Node& node = *work.node;
    if (node.is_plan_step()) {
      add({node.is<primitive::External>() ? "external" : "plan-step", "", "",
           "the plan has a step for it: " + site.name});
    } else if (!site.call) {
      add({"in-place", "embed-concat-parts", "", "its parts are written straight into its result"});
    } else if (work.is_inlined) {
      add({"inlined", "fuse", "",
           node.is_view() ? fmt::format("it is a view, which call {} reads through", *site.call)
                          : fmt::format("it is cheap, so call {} computes it where it is read", *site.call)});
    } else {
      const char* verb = graph_[node.output()].embedding ? "a part of it is written by" : "it is computed in";
      add({"kernel", "", "", fmt::format("{} call {}", verb, *site.call)});
    }
    if (const Group& group = sites_.group(work.site); group.kind == Group::Kind::attention)
      add({"hidden-keys", "chain-stages", "",
           fmt::format("call {} {}", *site.call, skipping_of(group, site.device == "gpu"))});
    if (has_gpu_ && site.device == "cpu") {
      add({"on-cpu", "", "", fmt::format("call {} is placed on the CPU", *site.call)});
    }
  }

  /// The node, those that took its work over, and those that took over theirs. A merged node that still has
  /// work of its own has only shared a step, such as a cast of its input.
  [[nodiscard]] Origins with_replacements(bool has_work) const {
    Origins origins = origins_;
    for (const auto& [pass, changes] : decisions_.passes) {
      for (const Change& change : changes) {
        const bool is_shared_step = has_work && change.kind == Change::Kind::merged;
        if (change.replacement != 0 && origins.contains(change.origin) && !is_shared_step)
          origins.insert(change.replacement);
      }
    }
    return origins;
  }

  const Graph& graph_;
  const Sites& sites_;
  const Decisions& decisions_;
  bool has_gpu_;
  Explanation result_;
  Origins origins_;
  std::set<std::string> seen_;
  bool is_settled_ = false;  ///< whether it is clear why the node may have left no work
};

}  // namespace

void check_names(const std::vector<std::string>& names, const Graph& graph, const Decisions& decisions) {
  for (const std::string& name : names) find_subject(name, graph, decisions.import);
}

std::vector<Explanation> explain(const std::vector<std::string>& names, const Graph& graph,
                                 const Fusion& fusion, const Program& program, const Decisions& decisions) {
  const Sites sites(graph, fusion, program, decisions);
  std::vector<Explanation> explanations;
  for (const std::string& name : names) {
    explanations.push_back(
        Explainer(graph, sites, decisions, program.has_gpu).run(find_subject(name, graph, decisions.import)));
  }
  return explanations;
}

}  // namespace ingot
