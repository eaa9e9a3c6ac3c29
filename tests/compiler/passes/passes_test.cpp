// Each pass as the text before and after it, and the graphs that it must leave alone.
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

TEST_CASE_FIXTURE(Draft, "remove-dead-nodes keeps what outputs and plan steps need") {
  const Value x = input({4}, DType::int64);
  abs(x * x);
  builder.size_at(x + x, 0);
  output(-x);
  CHECK(to_text(graph) == lines(R"(
    input %0: int64[4] "x0"
    %1: int64[4] = map(%0) { @0[i.0] * @0[i.0] }
    %2: int64[4] = map(%1) { abs(@0[i.0]) }
    %3: int64[4] = map(%0) { @0[i.0] + @0[i.0] }
    read_size(%3) { size.0 = @0[0] }
    %4: int64[4] = map(%0) { neg(@0[i.0]) }
    output %4 "y0")"));
  CHECK(after(remove_dead_nodes) == lines(R"(
    input %0: int64[4] "x0"
    %3: int64[4] = map(%0) { @0[i.0] + @0[i.0] }
    read_size(%3) { size.0 = @0[0] }
    %4: int64[4] = map(%0) { neg(@0[i.0]) }
    output %4 "y0")"));
}

TEST_CASE_FIXTURE(Draft, "fold-constants folds what was too large for the builder, and frees its inputs") {
  const Value w = weights({300, 300});
  const Value negated = -w;
  output(input({300, 300}) + negated);
  CHECK(to_text(graph) == lines(R"(
    input %2: float32[300, 300] "x0"
    constant %0: float32[300, 300]
    %1: float32[300, 300] = map(%0) { neg(@0[i.0, i.1]) }
    %3: float32[300, 300] = map(%2, %1) { @0[i.0, i.1] + @1[i.0, i.1] }
    output %3 "y0")"));
  CHECK(after(fold_constants) == lines(R"(
    input %2: float32[300, 300] "x0"
    constant %1: float32[300, 300]
    %3: float32[300, 300] = map(%2, %1) { @0[i.0, i.1] + @1[i.0, i.1] }
    output %3 "y0")"));
  CHECK(graph[graph.nodes[0].inputs[1]].constant.value_or(Tensor()).real_at(1) == -2);
  CHECK(w.constant() == nullptr);
}

TEST_CASE_FIXTURE(Draft, "fold-constants leaves") {
  SUBCASE("a transpose that packing can read through") {
    output(matmul(input({2, 300}), transpose(weights({300, 300}), {1, 0})));
  }
  SUBCASE("a large broadcast") { output(weights({1000, 1}) + weights({1000})); }
  SUBCASE("a formula of free sizes") { output(weights({300, 300}) * n); }
  CHECK(is_left_alone_by(fold_constants));
}

TEST_CASE_FIXTURE(Draft, "merge-common-nodes merges whole chains") {
  const Value x = input({4});
  const Value first = abs(-x);
  output(first + abs(-x));
  CHECK(to_text(graph) == lines(R"(
    input %0: float32[4] "x0"
    %1: float32[4] = map(%0) { neg(@0[i.0]) }
    %2: float32[4] = map(%1) { abs(@0[i.0]) }
    %3: float32[4] = map(%0) { neg(@0[i.0]) }
    %4: float32[4] = map(%3) { abs(@0[i.0]) }
    %5: float32[4] = map(%2, %4) { @0[i.0] + @1[i.0] }
    output %5 "y0")"));
  CHECK(after(merge_common_nodes) == lines(R"(
    input %0: float32[4] "x0"
    %1: float32[4] = map(%0) { neg(@0[i.0]) }
    %2: float32[4] = map(%1) { abs(@0[i.0]) }
    %5: float32[4] = map(%2, %2) { @0[i.0] + @1[i.0] }
    output %5 "y0")"));
}

TEST_CASE_FIXTURE(Draft, "merge-common-nodes leaves") {
  const Value x = input({4});
  SUBCASE("operands in another order") {
    const Value y = input({4});
    output(x - y);
    output(y - x);
  }
  SUBCASE("fills of different shapes") {
    for (const Expr size : {n, n * 2}) {
      output(compute(builder, {size}, [](const Exprs&) { return cast(DType::float32, 1); }));
    }
  }
  SUBCASE("the same node in both arms of a branch") {
    Branch branch(builder, n > 0);
    const Value first = -x;
    branch.otherwise();
    const Value second = -x;
    output(branch.join([&] { return Values{first}; }, [&] { return Values{second}; })[0]);
  }
  SUBCASE("the same node of a variable, in a loop and after it") {
    output(-repeated(x, [](Value carried) { return -carried; }));
  }
  CHECK(is_left_alone_by(merge_common_nodes));
}

TEST_CASE_FIXTURE(Draft, "fold-batch-norms moves factors into the weights, and gathers the biases") {
  Value y = input({n, 2});
  y = matmul(y, weights({2, 3}, 0.1));
  y = y + weights({3}, 10);
  y = y * weights({3}, 2);
  output(y + weights({3}, 100));
  CHECK(to_text(graph) == lines(R"(
    input %0: float32[n, 2] "x0"
    constant %1: float32[2, 3]
    constant %3: float32[3]
    constant %5: float32[3]
    constant %7: float32[3]
    %2: float32[n, 3] = matmul(%0, %1) { reduce_add(r.1.0 in 2: @0[i.0, r.1.0] * @1[r.1.0, i.1]) }
    %4: float32[n, 3] = map(%2, %3) { @0[i.0, i.1] + @1[i.1] }
    %6: float32[n, 3] = map(%4, %5) { @0[i.0, i.1] * @1[i.1] }
    %8: float32[n, 3] = map(%6, %7) { @0[i.0, i.1] + @1[i.1] }
    output %8 "y0")"));
  CHECK(after(fold_batch_norms) == lines(R"(
    input %0: float32[n, 2] "x0"
    constant %10: float32[2, 3]
    constant %14: float32[3]
    %15: float32[n, 3] = matmul(%0, %10) { reduce_add(r.1.0 in 2: @0[i.0, r.1.0] * @1[r.1.0, i.1]) }
    %16: float32[n, 3] = map(%15, %14) { @0[i.0, i.1] + @1[i.1] }
    output %16 "y0")"));
  const auto operand = [&](size_t node) {
    const std::span<float> elements = graph[graph.nodes[node].inputs[1]].constant.value().elements<float>();
    return std::vector(elements.begin(), elements.end());
  };
  CHECK(operand(0) == std::vector{0.1F * 2, 1.1F * 3, 2.1F * 4, 3.1F * 2, 4.1F * 3, 5.1F * 4});
  CHECK(operand(1) == std::vector<float>{120, 134, 150});
}

TEST_CASE_FIXTURE(Draft, "fold-batch-norms leaves") {
  const Value product = convolved(input({1, 3, 3, 3}), 3, 1);
  SUBCASE("a factor along another axis of the same size") { output(product * weights({3})); }
  SUBCASE("a factor of zero") { output(product * weights({3, 1, 1}, 0)); }
  SUBCASE("weights that count") { output(matmul(product, weights({3, 3})) * weights({3}, 0.1)); }
  SUBCASE("a factor that is an input") { output(product * input({3, 1, 1})); }
  SUBCASE("a product with another reader") {
    output(product);
    output(product * weights({3, 1, 1}));
  }
  SUBCASE("a product outside the loop that scales it") {
    output(repeated(input(product.shape()), [&](Value sum) { return sum + product * weights({3, 1, 1}); }));
  }
  CHECK(is_left_alone_by(fold_batch_norms));
}

TEST_CASE_FIXTURE(Draft, "merge-matmuls joins the projections of one input") {
  const Value x = input({5, 3});
  const Value q = matmul(x, weights({3, 4}));
  output(reshape(q + weights({4}), {5, 2, 2}));
  output(reshape(matmul(x, weights({3, 2})), {5, 1, 2}));
  CHECK(to_text(graph) == lines(R"(
    input %0: float32[5, 3] "x0"
    constant %1: float32[3, 4]
    constant %3: float32[4]
    constant %6: float32[3, 2]
    %2: float32[5, 4] = matmul(%0, %1) { reduce_add(r.1.0 in 3: @0[i.0, r.1.0] * @1[r.1.0, i.1]) }
    %4: float32[5, 4] = map(%2, %3) { @0[i.0, i.1] + @1[i.1] }
    %5: float32[5, 2, 2] = reshape(%4) { @0[i.0, i.1 * 2 + i.2] }
    %7: float32[5, 2] = matmul(%0, %6) { reduce_add(r.1.0 in 3: @0[i.0, r.1.0] * @1[r.1.0, i.1]) }
    %8: float32[5, 1, 2] = reshape(%7) { @0[i.0, i.2] }
    output %5 "y0"
    output %8 "y1")"));
  CHECK(after(merge_matmuls) == lines(R"(
    input %0: float32[5, 3] "x0"
    constant %10: float32[3, 6]
    constant %12: float32[6]
    %11: float32[5, 6] = matmul(%0, %10) { reduce_add(r.1.0 in 3: @0[i.0, r.1.0] * @1[r.1.0, i.1]) }
    %13: float32[5, 6] = map(%11, %12) { @0[i.0, i.1] + @1[i.1] }
    %14: float32[5, 4] = slice(%13) { @0[i.0, i.1] }
    %5: float32[5, 2, 2] = reshape(%14) { @0[i.0, i.1 * 2 + i.2] }
    %15: float32[5, 2] = slice(%13) { @0[i.0, i.1 + 4] }
    %8: float32[5, 1, 2] = reshape(%15) { @0[i.0, i.2] }
    output %5 "y0"
    output %8 "y1")"));
}

TEST_CASE_FIXTURE(Draft, "merge-matmuls leaves") {
  const Value x = input({5, 3});
  const auto heads = [&](Value left, Value right) { return reshape(matmul(left, right), {5, 2, 2}); };
  output(heads(x, weights({3, 4})));
  SUBCASE("products of different inputs") { output(heads(input({5, 3}), weights({3, 4}))); }
  SUBCASE("weights that are an input") { output(heads(x, input({3, 4}))); }
  SUBCASE("a product with an epilogue of its own") { output(tanh(matmul(x, weights({3, 4})))); }
  SUBCASE("a product in a loop") {
    output(repeated(input({5, 2, 2}), [&](Value sum) { return sum + heads(x, weights({3, 4})); }));
  }
  CHECK(is_left_alone_by(merge_matmuls));
}

TEST_CASE_FIXTURE(Draft, "separate_outputs copies inputs, constants and repeats, and nothing else") {
  const Value x = input({4});
  const Value y = -x;
  for (const Value value : {y, y, x, weights({4})}) output(value);
  CHECK(after(separate_outputs) == lines(R"(
    input %0: float32[4] "x0"
    constant %2: float32[4]
    %1: float32[4] = map(%0) { neg(@0[i.0]) }
    %3: float32[4] = copy(%1) { @0[i.0] }
    %4: float32[4] = copy(%0) { @0[i.0] }
    %5: float32[4] = copy(%2) { @0[i.0] }
    output %1 "y0"
    output %3 "y1"
    output %4 "y2"
    output %5 "y3")"));
}

TEST_CASE_FIXTURE(Draft, "choose-layouts keeps channels last until the caller needs rows") {
  output(abs(convolved(input({1, 2, 5, 6}), 3, 1)));
  CHECK(to_text(graph) == lines(R"(
    input %0: float32[1, 2, 5, 6] "x0"
    constant %1: float32[3, 2, 1, 1]
    %2: float32[1, 3, 5, 6] = conv(%0, %1) { reduce_add(r.1.0 in 2: @0[0, r.1.0, i.2, i.3] * @1[i.1, r.1.0, 0, 0]) }
    %3: float32[1, 3, 5, 6] = map(%2) { abs(@0[0, i.1, i.2, i.3]) }
    output %3 "y0")"));
  CHECK(after(choose_layouts) == lines(R"(
    input %0: float32[1, 2, 5, 6] "x0"
    constant %1: float32[3, 2, 1, 1]
    %2: float32[1, 3, 5, 6] laid out [0, 2, 3, 1] = conv(%0, %1) { reduce_add(r.1.0 in 2: @0[0, r.1.0, i.2, i.3] * @1[i.1, r.1.0, 0, 0]) }
    %3: float32[1, 3, 5, 6] laid out [0, 2, 3, 1] = map(%2) { abs(@0[0, i.1, i.2, i.3]) }
    %4: float32[1, 3, 5, 6] = copy(%3) { @0[0, i.1, i.2, i.3] }
    output %4 "y0")"));
}

TEST_CASE_FIXTURE(Draft, "choose-layouts gives a loop row-major values to carry") {
  output(repeated(input({1, 3, 5, 6}), [&](Value image) { return convolved(image, 3, 1); }));
  after(choose_layouts);
  for (const Node& node : graph.nodes) {
    if (node.is<primitive::Assign>()) CHECK(is_row_major(graph[node.inputs[0]]));
  }
}

TEST_CASE_FIXTURE(Draft, "embed-concat-parts places each part of a large concatenation") {
  const Value x = input({2, 4096});
  output(concat({x, x}, 0));
  CHECK(to_text(graph) == lines(R"(
    input %0: float32[2, 4096] "x0"
    %1: float32[4, 4096] = concat(%0, %0) { when(i.0 < 2, @0[i.0, i.1], @0[i.0 - 2, i.1]) }
    output %1 "y0")"));
  CHECK(after(embed_concat_parts) == lines(R"(
    input %0: float32[2, 4096] "x0"
    %2: float32[2, 4096] in %1 at [0, 0] = copy(%0) { @0[i.0, i.1] }
    %3: float32[2, 4096] in %1 at [2, 0] = copy(%0) { @0[i.0, i.1] }
    %1: float32[4, 4096] = concat(%2, %3) { when(i.0 < 2, @0[i.0, i.1], @0[i.0 - 2, i.1]) }
    output %1 "y0")"));
}

TEST_CASE_FIXTURE(Draft, "embed-concat-parts leaves a small concatenation") {
  const Value x = input({2, 3});
  output(concat({x, x}, 0));
  CHECK(is_left_alone_by(embed_concat_parts));
}

TEST_CASE_FIXTURE(Draft, "hoist-size-checks moves a check past kernels, but not out of its branch") {
  const Value x = input({n});
  const Value y = -x;
  builder.require(n < 9, "outer");
  builder.add_step(primitive::If{n > 0});
  abs(y);
  builder.require(n < 5, "inner");
  builder.add_step(primitive::End{});
  CHECK(to_text(graph) == lines(R"(
    input %0: float32[n] "x0"
    %1: float32[n] = map(%0) { neg(@0[i.0]) }
    require() { n < 9 }
    if() { 0 < n }
      %2: float32[n] = map(%1) { abs(@0[i.0]) }
      require() { n < 5 }
    end())"));
  CHECK(after(hoist_size_checks) == lines(R"(
    input %0: float32[n] "x0"
    require() { n < 9 }
    %1: float32[n] = map(%0) { neg(@0[i.0]) }
    if() { 0 < n }
      require() { n < 5 }
      %2: float32[n] = map(%1) { abs(@0[i.0]) }
    end())"));
}

TEST_CASE_FIXTURE(Draft, "hoist-size-checks leaves a check behind the step that reads its size") {
  builder.require(builder.size_at(-input({1}, DType::int64), 0) > 0, "too small");
  CHECK(is_left_alone_by(hoist_size_checks));
}

}  // namespace
}  // namespace ingot
