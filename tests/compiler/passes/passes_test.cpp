// Each pass as the text before and after it. NAME.txt beside this file has the cases of the pass NAME:
//
//     === what the case shows
//     --target cuda            any of the flags that `take_flags` knows, a line each
//     the graph before
//     ---
//     the graph after, or nothing if the pass must leave it alone
//
// With INGOT_UPDATE=1, the files get what the passes give now. Read the difference before you commit it.
#include <cstdlib>
#include <fstream>

#include "compiler/calibrate/rounding/round_weights.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ir/graph/parse.hpp"
#include "compiler/passes/quantize/quantized_products.hpp"
#include "compiler/support/files.hpp"
#include "compiler/target/request.hpp"
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

/// Takes the text up to `separator`, or all of it, off `text`.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + separator.size(), text.size()));
  return head;
}

/// With the nearest weights, and a rotation.
void quantize_all(Graph& graph) {
  std::vector<LayerChoice> choices;
  for (const calibrate::Layer& layer : calibrate::find_layers(graph)) {
    const InputCoding coding{.rotation = 2};
    choices.push_back(calibrate::round_weights(layer, Precision::int8, coding, nullptr).choice);
  }
  apply_choices(graph, choices);
}

PassContext take_flags(std::string_view& text) {
  PassContext context{.target = {.lanes = 8}};
  while (text.starts_with("--")) {
    std::string_view value = take_until(text, "\n");
    const std::string_view flag = take_until(value, " ");
    if (flag == "--target") context.target.gpu = parse_target_request(std::string(value)).gpu;
    if (flag == "--weights") context.weights = value == "f16" ? WeightType::float16 : WeightType::int4;
    if (flag == "--quantize") context.quantizer = quantize_all;
    if (flag == "--cache")
      context.caches.emplace_back(value.substr(0, value.find('=')), value.substr(value.find('=') + 1));
    if (flag == "--skip-padding") context.padding_mask = value;
    if (flag == "--checked") context.is_checked = true;
  }
  return context;
}

/// Two large constants of one type and shape are equal. A function whose name says so runs once.
Graph parsed(std::string_view text) {
  const auto fill = [](Tensor& tensor) {
    const double step = is_float(tensor.dtype()) ? 0.125 : 1;
    for (int64_t i = 0; i < tensor.size(); ++i)
      write_scalar(tensor, i, cast(tensor.dtype(), step * static_cast<double>(1 + i % 101))->payload);
  };
  const auto function = [](const std::string& name) {
    return std::make_shared<ExternalFunction>(ExternalFunction{.name = name, .runs_once = name == "once"});
  };
  Graph graph = parse_graph(text, {fill, function});
  verify(graph);
  return graph;
}

TEST_CASE("each pass turns the graphs of its file into those that follow them") {
  for (const Pass& pass : graph_passes()) {
    const std::string path = fmt::format("{}/{}.txt", INGOT_PASS_CASES, pass.name);
    const std::string file = read_file(path);
    std::string updated;
    bool changes_any = false;
    for (std::string_view rest = std::string_view(file).substr(4); !rest.empty();) {
      std::string_view expected = take_until(rest, "\n=== ");
      const std::string title(take_until(expected, "\n"));
      INFO(path, ": ", title);
      std::string_view before = take_until(expected, "---\n");
      updated += fmt::format("{}=== {}\n{}---\n", updated.empty() ? "" : "\n", title, before);

      const PassContext context = take_flags(before);
      Graph graph = parsed(before);
      CHECK(to_text(graph) == before);
      pass.run(graph, context);
      verify(graph);
      const std::string after = to_text(graph);
      CHECK(after == (expected.empty() ? before : expected));
      CHECK(to_text(parsed(after)) == after);
      if (after != before) updated += after;
      changes_any = changes_any || after != before;
    }
    CHECK_MESSAGE(changes_any, path, " has no case that the pass changes");
    if (std::getenv("INGOT_UPDATE") != nullptr) std::ofstream(path) << updated;
  }
}

TEST_CASE_FIXTURE(Draft, "fold-constants folds what was too large for the builder, and frees its inputs") {
  const Value w = weights({300, 300});
  const Value negated = -w;
  output(input({300, 300}) + negated);
  REQUIRE(negated.constant() == nullptr);
  after(fold_constants);
  CHECK(negated.constant()->real_at(1) == -2);
  CHECK(w.constant() == nullptr);
}

TEST_CASE("a graph's text may share a part that uses a reduction's counter") {
  const std::string text = lines(R"(
    input %0: float32[9, 9] "x"
    %1: float32[] = formula(%0) { reduce_add(r.1.0 in 9: $0 * $0) where $0 = exp(@0[r.1.0, 0] + @0[0, r.1.0] + float32(1)) }
    output %1 "y")");
  CHECK(to_text(parsed(text)) == text);
}

TEST_CASE("a fault in a graph's text is reported at its place") {
  CHECK_THROWS_WITH(parsed("input %0: float32[n] \"x\"\n"), doctest::Contains("\"n\" is not declared"));
  CHECK_THROWS_WITH(parsed("%0: float32[] = gemm()\n"), doctest::Contains("1:17: expected a kind of node"));
  CHECK_THROWS_WITH(parsed("%0: float32[] = map() { @0[] }\n"), doctest::Contains("\"0\" is not declared"));
  CHECK_THROWS_WITH(parsed("constant %0: int8[2] = [1]\n"), doctest::Contains("do not fill"));
}

}  // namespace
}  // namespace ingot
