#include "compiler/fusion/fusion.hpp"

#include "compiler/support/text.hpp"
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

/// The members of each group, with ">" between stages and "|" between groups. A stored result has a "*".
std::string groups_of(const Graph& graph) {
  Fusion fusion = fuse(graph);
  chain_stages(graph, fusion);
  const auto member_text = [&](const Member& member) {
    const bool is_stored = member.node->definition.defined() && fusion.is_stored[member.node->output()];
    return std::string(kind_name(*member.node)) + (is_stored ? "*" : "");
  };
  return join(fusion.groups, " | ", [&](const Group& group) {
    return join(group.stages, " > ",
                [&](const Stage& stage) { return join(stage.members, " ", member_text); });
  });
}

TEST_CASE_FIXTURE(Draft, "a product takes what follows it, through views") {
  const Value product = matmul(input({n, 8}), weights({8, 6}));
  output(tanh(transpose(reshape(product + weights({6}), {n, 2, 3}), {1, 0, 2})));
  CHECK(groups_of(graph) == "matmul map map*");
}

TEST_CASE_FIXTURE(Draft, "a product takes a cheap operand in, and leaves a dear one to be stored") {
  const Value x = input({5, 8});
  SUBCASE("cheap") {
    output(matmul(-x, weights({8, 6})));
    CHECK(groups_of(graph) == "matmul*");
  }
  SUBCASE("dear") {
    output(matmul(erf(x), weights({8, 6})));
    CHECK(groups_of(graph) == "map* | matmul*");
  }
}

TEST_CASE_FIXTURE(Draft, "a residual sum and its normalisation are one kernel with two results") {
  const Value x = input({n, 8});
  const Value sum = x + input({n, 8});
  const Value centred = sum - mean(sum, {1});
  output(sum);
  output(centred / sqrt(mean(centred * centred, {1})));
  CHECK(groups_of(graph) == "map* reduce map map map reduce map map map*");
}

TEST_CASE_FIXTURE(Draft, "a slice is stored from the kernel that computes the whole") {
  const Value a = -input({7, 5});
  output(slice(a, 1, 0, 1));
  output(abs(a));
  CHECK(groups_of(graph) == "map slice* map*");
}

TEST_CASE_FIXTURE(Draft, "a node stays out of a stage") {
  const Value x = input({4, 4});
  SUBCASE("whose result it reads at another position") {
    const Value product = matmul(x, x);
    output(product + transpose(product, {1, 0}));
    CHECK(groups_of(graph) == "matmul* | map*");
  }
  SUBCASE("whose rows' results it reads along the columns") {
    const Value powers = exp(x);
    output(powers - reshape(reduce(Op::max, powers, {1}), {4}));
    CHECK(groups_of(graph) == "map* reduce* | map*");
  }
  SUBCASE("that reduces along another axis") {
    const Value powers = exp(x);
    output(reduce(Op::add, powers, {0}));
    output(reduce(Op::add, powers, {1}));
    CHECK(groups_of(graph) == "map* reduce* | reduce*");
  }
  SUBCASE("that one of its inputs is computed from") {
    const Value first = matmul(x, x);
    output(first + reduce(Op::add, matmul(first, x), {0}));
    CHECK(groups_of(graph) == "matmul* | matmul* | reduce map*");
  }
  SUBCASE("that comes before a step of the plan") {
    const Value product = matmul(x, x);
    builder.size_at(input({1}, DType::int64), 0);
    output(-product);
    CHECK(groups_of(graph) == "matmul* | read_size | map*");
  }
}

TEST_CASE_FIXTURE(Draft, "a view of a variable is stored before the variable changes") {
  const Value x = input({2, 3});
  const Value variable = builder.variable(x.type());
  builder.add_step(primitive::Assign{}, {x}, {variable});
  const Value before = transpose(variable, {1, 0});
  builder.add_step(primitive::Assign{}, {input({2, 3})}, {variable});
  output(-before);
  CHECK(groups_of(graph) == "assign | transpose* | assign | map*");
}

TEST_CASE_FIXTURE(Draft, "attention is one group, unless") {
  const Value x = input({2, n, 8});
  const Value scores = matmul(x, swap_axes(x, -1, -2));
  bool is_chained = false;
  SUBCASE("nothing is in the way") {
    output(matmul(softmax(scores, {-1}), x));
    is_chained = true;
  }
  SUBCASE("its scores are wanted") {
    output(scores);
    output(matmul(softmax(scores, {-1}), x));
  }
  SUBCASE("its softmax runs down the columns") { output(matmul(softmax(scores, {-2}), x)); }
  SUBCASE("its scores are transposed") { output(matmul(softmax(swap_axes(scores, -1, -2), {-1}), x)); }
  SUBCASE("its weights are both operands") {
    const Value probabilities = softmax(scores, {-1});
    output(matmul(probabilities, probabilities));
  }
  CHECK((groups_of(graph).find('>') != std::string::npos) == is_chained);
}

TEST_CASE_FIXTURE(Draft, "an expansion is handed to its depthwise convolution if nothing else reads it") {
  const Value expanded = abs(convolved(input({1, 3, 5, 6}), 8, 1));
  output(convolved(expanded, 8, 3, 8));
  CHECK(groups_of(graph) == "conv map > conv*");
  output(expanded);
  CHECK(groups_of(graph) == "conv map* | conv*");
}

TEST_CASE_FIXTURE(Draft,
                  "only on a large image does a depthwise convolution take its stem and its projection") {
  int64_t side = 64;
  std::string expected = "conv > conv > conv*";
  SUBCASE("large") {}
  SUBCASE("small") {
    side = 14;
    expected = "conv* | conv* | conv*";
  }
  output(convolved(convolved(convolved(input({1, 3, side, side}), 8, 3), 8, 3, 8), 4, 1));
  CHECK(groups_of(graph) == expected);
}

TEST_CASE_FIXTURE(Draft, "a depthwise convolution sums its own rows, before anything else reads them") {
  const Value filtered = convolved(input({1, 8, 5, 6}), 8, 3, 8);
  output(convolved(filtered, 4, 3));
  output(reduce(Op::add, filtered, std::vector<int64_t>{3}));
  CHECK(groups_of(graph) == "conv* > reduce* | conv*");
}

}  // namespace
}  // namespace ingot
