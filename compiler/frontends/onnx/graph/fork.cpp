#include "compiler/frontends/onnx/graph/fork.hpp"

#include <algorithm>
#include <optional>

#include "compiler/frontends/onnx/file/proto_file.hpp"
#include "compiler/frontends/onnx/values/any_rank.hpp"
#include "compiler/frontends/onnx/values/branches.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// A constant or a list of sizes would come out of a branch as mere data.
bool is_known(Value value) {
  const int64_t count = element_count(value.shape()).as_integer().value_or(0);
  constexpr int64_t longest_list = 64;
  for (int64_t position = 0; position < std::min(count, longest_list); ++position) {
    if (value.builder().known_element(value.id(), position)) return true;
  }
  return false;
}

bool look_alike(Value a, Value b) {
  const auto may_agree = [](Expr x, Expr y) { return x == y || !x.is(Op::constant) || !y.is(Op::constant); };
  return a.id() == b.id() ||
         (!is_known(a) && !is_known(b) && std::ranges::equal(a.shape(), b.shape(), may_agree));
}

bool are_alike(const Datum& a, const Datum& b) {
  return a.kind == b.kind && std::ranges::equal(a.parts, b.parts, look_alike);
}

}  // namespace

LastReads last_reads_in(const Body& body) {
  LastReads last_reads;
  for (size_t position = 0; position < body.nodes.size(); ++position) {
    for (const std::string_view name : names_used_by(*body.nodes[position])) last_reads[name] = position;
  }
  for (const std::string& name : body.outputs) last_reads[name] = body.nodes.size();
  return last_reads;
}

bool Fork::reaches(const onnx::NodeProto& node) const {
  return std::ranges::any_of(names_used_by(node),
                             [&](std::string_view name) { return names_.contains(name); });
}

void Fork::add(const onnx::NodeProto& node) {
  nodes_.push_back(&node);
  names_.insert(node.output().begin(), node.output().end());
  names_.erase("");
}

std::vector<std::string> Fork::live_at(size_t position, const LastReads& last_reads) const {
  std::vector<std::string> live;
  for (const onnx::NodeProto* node : nodes_) {
    for (const std::string& name : node->output()) {
      const auto last = last_reads.find(name);
      if (!name.empty() && last != last_reads.end() && last->second >= position) live.push_back(name);
    }
  }
  return live;
}

Continuation meeting_point() {
  return [first = std::optional<Data>()](const Data& data) mutable {
    if (first && !std::ranges::equal(*first, data, are_alike)) throw RanksDiffer();
    if (!first) first = data;
    return data;
  };
}

Data for_each_length(Builder& graph, Expr length, const std::function<Data()>& import, int64_t least) {
  constexpr int64_t longest = 8;
  if (least > longest) {
    refuse("a list of sizes whose length is free may have at most {} entries; {}", longest, settle_ranks);
  }
  const auto longer = [&] { return for_each_length(graph, length, import, least + 1); };
  const Expr condition = graph.decided(eq(length, least));
  if (condition == false) return longer();
  if (condition != true) return either(graph, eq(length, least), import, longer);
  graph.assume(eq(length, least));
  invariant(graph.decided(length).is(Op::constant), "a length that has one value is no constant");
  return import();
}

Data closing_forks(const std::function<Data(const Continuation&)>& import) try {
  Data outputs = import([](Data data) {
    std::ranges::transform(data, data.begin(), of_any_rank);
    return data;
  });
  std::ranges::transform(outputs, outputs.begin(), narrowed);
  return outputs;
} catch (const RanksDiffer&) {
  throw Error("the rank of the tensors in a sequence depends on which branch is taken",
              std::string(settle_ranks));
}

}  // namespace ingot
