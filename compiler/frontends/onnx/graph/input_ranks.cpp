#include "compiler/frontends/onnx/graph/input_ranks.hpp"

#include <algorithm>
#include <optional>
#include <set>

#include "compiler/frontends/onnx/file/proto_file.hpp"
#include "compiler/frontends/onnx/graph/graph_importer.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using Ranks = std::vector<int64_t>;

constexpr int64_t highest_tried_rank = 6;
constexpr int most_trials = 512;

[[noreturn]] void refuse_unsettled(const std::string& input) {
  throw Error(fmt::format("input {}: the model does not give its rank, and its readers take several",
                          in_quotes(input)),
              "give its shape with --input-shapes; a ? leaves a dimension free");
}

/// Takes the inputs in the order in which they are read, and tries each on the nodes before the next.
class RankSearch {
 public:
  RankSearch(const onnx::GraphProto& proto, const std::vector<std::string>& inputs, const TrialImport& import,
             InputShapes& shapes)
      : proto_(proto), body_(body_of_graph(proto)), import_(import), shapes_(shapes) {
    std::set<std::string, std::less<>> unread(inputs.begin(), inputs.end());
    for (size_t position = 0; position < body_.nodes.size(); ++position) {
      for (const std::string_view name : names_used_by(*body_.nodes[position])) {
        if (const auto found = unread.find(name); found != unread.end()) {
          inputs_.push_back({unread.extract(found).value(), position});
        }
      }
    }
    for (const std::string& name : unread) inputs_.push_back({name, body_.nodes.size()});
    for (const Input& input : inputs_) shapes_.set_rank(input.name, 0);
  }

  void run() {
    extend();
    if (solutions_.empty()) throw Error(furthest_refusal_.value());
    if (!declared_solutions_.empty()) solutions_ = declared_solutions_;
    if (solutions_.size() > 1) {
      refuse_unsettled(
          inputs_[std::ranges::mismatch(solutions_[0], solutions_[1]).in1 - solutions_[0].begin()].name);
    }
    for (size_t i = 0; i < inputs_.size(); ++i) shapes_.set_rank(inputs_[i].name, solutions_[0][i]);
  }

 private:
  struct Input {
    std::string name;
    size_t first_reader = 0;
  };

  void extend() {
    const std::string& name = inputs_[ranks_.size()].name;
    for (ranks_.push_back(0); ranks_.back() <= highest_tried_rank && declared_solutions_.size() < 2;
         ++ranks_.back()) {
      if (++trials_ > most_trials) refuse_unsettled(name);
      shapes_.set_rank(name, ranks_.back());
      if (ranks_.size() < inputs_.size()) {
        const auto begin = body_.nodes.begin();
        if (attempt({{begin, begin + static_cast<ptrdiff_t>(inputs_[ranks_.size()].first_reader)}})) extend();
      } else if (const std::optional<Ranks> outputs = attempt(body_)) {
        solutions_.push_back(ranks_);
        if (std::ranges::equal(proto_.output(), *outputs, allows)) declared_solutions_.push_back(ranks_);
      }
    }
    ranks_.pop_back();
  }

  static bool allows(const onnx::ValueInfoProto& output, int64_t rank) {
    const auto& type = output.type().tensor_type();
    return !type.has_shape() || rank < 0 || type.shape().dim_size() == rank;
  }

  std::optional<Ranks> attempt(const Body& body) {
    Graph graph;
    try {
      return import_(shapes_, body, graph);
    } catch (const Error& error) {
      if (!furthest_refusal_ || graph.origins.size() > furthest_) {
        furthest_ = graph.origins.size();
        furthest_refusal_ =
            error.within(fmt::format("with rank {} for input {}, as no other does better", ranks_.back(),
                                     in_quotes(inputs_[ranks_.size() - 1].name)));
      }
      return std::nullopt;
    }
  }

  const onnx::GraphProto& proto_;
  Body body_;
  const TrialImport& import_;
  InputShapes& shapes_;
  std::vector<Input> inputs_;
  Ranks ranks_;  ///< of the first few
  int trials_ = 0;
  std::vector<Ranks> solutions_;
  std::vector<Ranks> declared_solutions_;  ///< those that give the outputs their declared ranks
  std::optional<Error> furthest_refusal_;
  size_t furthest_ = 0;
};

}  // namespace

void infer_ranks(const onnx::GraphProto& proto, const std::vector<std::string>& inputs,
                 const TrialImport& import, InputShapes& shapes) {
  if (!inputs.empty()) RankSearch(proto, inputs, import, shapes).run();
}

}  // namespace ingot
