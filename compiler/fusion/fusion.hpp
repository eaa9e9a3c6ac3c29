// Which nodes share a kernel, and which values reach memory.
//
// A stage is one walk over a domain. Each of its members is computed once at each point, at its own position:
//
//     domain [i, j]       matmul  ->  + bias  ->  reshape  ->  gelu
//     position            [i, j]      [i, j]      [i, j / 64, j % 64]
//
// A node in no stage is inlined: it is computed wherever its value is read. Views are, and so are cheap nodes
// with one reader. A group is one kernel: a stage, or several that hand their results on through the cache.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "compiler/fusion/obstacles.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {

struct AttentionForm;

struct Member {
  const Node* node = nullptr;
  Exprs position;         ///< in axis_counters of the domain; for a Reduce, that of its input
  Expr condition = true;  ///< a slice has an element only at some points
};

struct Stage {
  Shape domain;
  std::vector<int64_t> layout;   ///< the order in which to walk the domain
  std::vector<int64_t> reduced;  ///< the axes that its Reduce members run along
  std::vector<Member> members;   ///< in the graph's order
  size_t basic_block = 0;        ///< how many plan steps come before it

  [[nodiscard]] const Node& root() const { return *members.front().node; }
};

struct Group {
  enum class Kind : uint8_t {
    single,
    attention,           ///< a product, reductions along its rows, and a product of those rows
    expanded_depthwise,  ///< a depthwise convolution and its neighbours: see depthwise_chain.hpp
    // These two work for an attention, and repeat its stages and its form.
    visibility,       ///< summarises its mask
    attention_merge,  ///< joins the parts of its keys
    /// On a GPU, repeats a product or an attention, and takes its place in the runs that have few rows.
    few_rows,
  };
  Kind kind = Kind::single;
  std::vector<Stage> stages;
  std::vector<ValueId> handed_on;       ///< from each stage to the next
  std::shared_ptr<AttentionForm> form;  ///< of an attention whose row stage is a softmax

  [[nodiscard]] bool is_auxiliary() const {
    return kind == Kind::visibility || kind == Kind::attention_merge;
  }
  [[nodiscard]] bool repeats_stages() const { return is_auxiliary() || kind == Kind::few_rows; }
};

struct Fusion {
  std::vector<Group> groups;           ///< in the order in which they run; a plan step is a group too
  std::vector<const Node*> producers;  ///< of each value, or null
  std::vector<bool> is_stored;         ///< of each value
};

/// A read of a value that is not inlined.
struct Access {
  ValueId value = 0;
  Exprs indices;
};

/// A group for each node.
Fusion without_fusion(const Graph& graph);

/// A group for each stage. The graph must outlive the result.
Fusion fuse(const Graph& graph, Obstacles& obstacles);

/// Joins the stages that a template can run tile by tile, so that what passes between them is never stored.
/// `has_template` may turn a chain down.
void chain_stages(const Graph& graph, Fusion& fusion, const std::function<bool(const Group&)>& has_template,
                  Obstacles& obstacles);

/// A paragraph for each group, with a line for each member.
std::string to_text(const Graph& graph, const Fusion& fusion);

bool is_pointwise(const Graph& graph, const Node& node);
bool is_depthwise(const Graph& graph, const Node& node);
/// Whether a window's taps or positions lie so far apart that it may skip most of what it covers.
bool is_sparse(const WindowAxis& axis);

/// A concatenation whose parts are written straight into it.
bool is_assembled_in_place(const Graph& graph, const Node& node);

/// Gives the node of a value that is inlined, and otherwise null.
using InlinedNodes = std::function<const Node*(ValueId)>;

/// What `expr`, a part of `node`'s definition, reads at `position`, seen through inlined values.
std::vector<Access> accesses_of(const Graph& graph, const Node& node, Expr expr, const Exprs& position,
                                const InlinedNodes& inlined_node);
/// The same for all of a member, which as a Reduce has the position of its input.
std::vector<Access> accesses_of(const Graph& graph, const Member& member, const InlinedNodes& inlined_node);

}  // namespace ingot
