#include "compiler/frontends/kernel_file/schedule/directives.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "compiler/frontends/kernel_file/bodies.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/text/parse_expression.hpp"
#include "compiler/support/text.hpp"

namespace ingot::directives {
namespace {

using Kind = Directive::Kind;
/// In the order of Kind.
constexpr auto verbs = std::to_array<std::string_view>(
    {"split", "fuse", "reorder", "vectorize", "unroll", "parallel", "bind", "stage", "compute"});

/// A tensor's loops as the text names them, which is the same for every node.
struct Names {
  std::string tensor;
  std::set<std::string> loops;
  std::set<std::string> vanished;  ///< reductions that the simplifier has removed

  [[nodiscard]] bool has(const std::string& loop) const {
    return loops.contains(loop) ||
           std::ranges::any_of(loops, [&](const std::string& list) { return is_entry_of(list, loop); });
  }
};

Names names_in(const TensorLine& line, Tokens tokens) {
  Names names{line.name.text, {line.indices.begin(), line.indices.end()}};
  tokens.go_to(line.element_start);
  while (!tokens.accept("\n")) {
    const Token& token = tokens.take();
    if (!token.is_name() || !tokens.peek().is("in")) continue;
    names.loops.insert(token.text);
    if (!token.is_list_name()) names.vanished.insert(token.text);
  }
  for_each(Op::reduce, line.element, [&](Expr reduction) { names.vanished.erase(reduction[0]->name); });
  return names;
}

class ScheduleParser {
 public:
  ScheduleParser(Tokens& tokens, const Signature& signature, std::vector<Names> tensors)
      : tokens_(tokens), signature_(signature), tensors_(std::move(tensors)) {}

  Schedule parse() {
    constexpr size_t most_directives = 64;
    Schedule schedule;
    tokens_.expect("{");
    tokens_.accept("\n");
    while (!tokens_.accept("}")) {
      if (schedule.size() == most_directives)
        tokens_.peek().fail(fmt::format("a schedule takes at most {} directives", most_directives));
      schedule.push_back(directive());
      if (!tokens_.peek().is("}")) tokens_.expect("\n");
    }
    tokens_.expect("\n");
    return names_vanished_loop_ ? Schedule() : schedule;
  }

 private:
  Directive directive() {
    const Token& word = tokens_.take();
    const auto* verb = std::ranges::find_if(verbs, [&](std::string_view each) { return word.is(each); });
    if (verb == verbs.end()) word.fail_expecting(fmt::format("a directive ({})", join(verbs, ", ")));
    Directive result{static_cast<Kind>(verb - verbs.begin()), word};
    if (result.places()) {
      read_placement(result);
      return result;
    }
    read_loop(result);
    while (result.kind != Kind::split && tokens_.accept(",")) read_loop(result);
    if (result.kind == Kind::split) {
      tokens_.expect("by");
      result.factor = parse_index(tokens_, signature_.declared);
      read_results(result, 2);
    } else if (result.kind == Kind::fuse) {
      read_results(result, 1);
    } else if (result.kind == Kind::bind) {
      tokens_.expect("to");
      result.is_to_threads = tokens_.accept("threads");
      if (!result.is_to_threads && !tokens_.accept("blocks"))
        tokens_.peek().fail_expecting(R"("blocks" or "threads")");
    }
    return result;
  }

  /// "x in shared at y.k"
  void read_placement(Directive& directive) {
    const Token& name = tokens_.take_name();
    directive.placed = std::ranges::find(tensors_, name.text, &Names::tensor) - tensors_.begin();
    if (directive.placed == tensors_.size()) name.fail("there is no tensor " + in_quotes(name.text));
    if (directive.kind == Kind::compute && directive.placed < signature_.inputs.size())
      name.fail("an input is not computed, but it can be staged");
    if (tokens_.accept("in")) {
      const Token& word = tokens_.take();
      directive.scope = scope_named(word);
      if (!directive.scope) word.fail_expecting(R"("local", "shared" or "global")");
    }
    tokens_.expect("at");
    read_loop(directive);
    if (directive.owner <= directive.placed) {
      name.fail(fmt::format("{} does not read {}", in_quotes(tensors_[directive.owner].tensor),
                            in_quotes(name.text)));
    }
  }

  void read_loop(Directive& directive) {
    Token loop = tokens_.take_name();
    const TensorId owner = owner_of(loop);
    if (!directive.loops.empty() && owner != directive.owner)
      loop.fail("the loops of one directive must belong to one tensor");
    loop.text.erase(0, tensors_[owner].tensor.size() + 1);
    names_vanished_loop_ = names_vanished_loop_ || tensors_[owner].vanished.contains(loop.text);
    directive.owner = owner;
    directive.loops.push_back(std::move(loop));
  }

  /// Names may hold dots, so several tensors' names may start this one.
  [[nodiscard]] TensorId owner_of(const Token& loop) const {
    const Names* nearest = nullptr;
    for (TensorId id = signature_.inputs.size(); id < tensors_.size(); ++id) {
      if (!loop.text.starts_with(tensors_[id].tensor + ".")) continue;
      nearest = &tensors_[id];
      if (nearest->has(loop.text.substr(nearest->tensor.size() + 1))) return id;
    }
    if (nearest == nullptr) loop.fail_expecting(R"(a line's name and one of its loops, as in "y.i")");
    loop.fail(fmt::format("there is no loop {}; {} has {}", in_quotes(loop.text), in_quotes(nearest->tensor),
                          nearest->loops.empty() ? "none" : join(nearest->loops, ", ")));
  }

  /// "into outer, inner"
  void read_results(Directive& directive, size_t count) {
    Names& names = tensors_[directive.owner];
    for (const Token& loop : directive.loops) names.loops.erase(loop.text);
    tokens_.expect("into");
    while (directive.results.size() < count) {
      if (!directive.results.empty()) tokens_.expect(",");
      const Token& name = directive.results.emplace_back(tokens_.take_name());
      if (name.is_list_name()) name.fail_expecting("a name for one loop");
      if (names.has(name.text)) name.fail("there already is a loop " + in_quotes(name.text));
      names.loops.insert(name.text);
    }
  }

  Tokens& tokens_;
  const Signature& signature_;
  std::vector<Names> tensors_;
  bool names_vanished_loop_ = false;
};

}  // namespace

bool is_entry_of(std::string_view name, std::string_view loop) {
  if (!name.ends_with("...")) return false;
  const std::string_view stem = name.substr(0, name.size() - 2);
  return loop.size() > stem.size() && loop.starts_with(stem) &&
         loop.find_first_not_of("0123456789", stem.size()) == std::string_view::npos;
}

Schedule parse_schedules(Tokens& tokens, const Signature& signature, const TensorLines& lines,
                         bool is_for_gpu) {
  if (!tokens.peek().is("schedule")) return {};
  std::vector<Names> tensors;
  for (const Signature::Tensor& input : signature.inputs) tensors.push_back({input.name.text});
  for (const TensorLine& line : lines) tensors.push_back(names_in(line, tokens));
  std::map<std::string, Schedule> schedules;
  while (tokens.peek().is("schedule")) {
    const Token& word = tokens.take();
    const std::string device = tokens.peek().is("cpu") || tokens.peek().is("gpu") ? tokens.take().text : "";
    if (schedules.contains(device)) word.fail("there already is a schedule for the same devices");
    schedules[device] = ScheduleParser(tokens, signature, tensors).parse();
  }
  const auto own = schedules.find(is_for_gpu ? "gpu" : "cpu");
  return own != schedules.end() ? own->second : schedules[""];
}

}  // namespace ingot::directives
