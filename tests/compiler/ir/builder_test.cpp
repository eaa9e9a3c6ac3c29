#include "compiler/ir/expr/rounds.hpp"
#include "compiler/support/error.hpp"
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

template <class Kind>
int64_t count_of(const Graph& graph) {
  return std::ranges::count_if(graph.nodes, [](const Node& node) { return node.is<Kind>(); });
}

TEST_CASE_FIXTURE(Draft, "small results of constants are constants") {
  const Value y = reduce(Op::add, transpose(weights({2, 3}), {1, 0}) * 2, {1});
  REQUIRE(y.constant() != nullptr);
  CHECK(y.constant()->real_at(2) == 18);
  CHECK(graph.nodes.empty());
}

TEST_CASE_FIXTURE(Draft, "an exporter's shape arithmetic gives formulas, and leaves no node behind") {
  const Value shape = literal(builder, DType::int64, {3}, {n, 6, 4});
  const Value doubled = slice(shape, 0, 0, 1) * 2;
  const Value halved = cast(DType::int64, cast(DType::float32, slice(shape, 0, 0, 2)) / 2);
  CHECK(sizes_in(concat({doubled, halved}, 0)) == Exprs{n * 2, n / 2, 3});
  CHECK(slice(shape, 0, 1, 2).constant() != nullptr);
  CHECK(after(remove_dead_nodes).empty());
}

TEST_CASE_FIXTURE(Draft, "only the part of a shape that is data is read at run time, and once") {
  const Value shape = concat({literal(builder, DType::int64, {1}, {n}), input({1}, DType::int64)}, 0);
  const Exprs sizes = sizes_in(shape);
  CHECK(sizes[0] == n);
  CHECK(sizes_in(shape) == sizes);
  CHECK(count_of<primitive::ReadSize>(graph) == 1);
}

TEST_CASE_FIXTURE(Draft, "a size that was read or checked in a branch is not known after it") {
  const Value data = input({1}, DType::int64);
  const auto use = [&] {
    builder.require(n < 9, "n is too large");
    return builder.size_at(data, 0);
  };
  Branch branch(builder, n > 0);
  const Expr first = use();
  branch.otherwise();
  const Expr second = use();
  branch.join([] { return Values(); }, [] { return Values(); });
  const Expr last = use();
  CHECK(use() == last);
  CHECK((first != second && second != last && first != last));
  CHECK(count_of<primitive::Require>(graph) == 3);
}

TEST_CASE_FIXTURE(Draft, "what a loop carries is not taken for its first value") {
  const Value initial = literal(builder, DType::int64, {1}, {5});
  const Value last = repeated(initial, [&](Value carried) {
    CHECK(!builder.known_element(carried.id(), 0));
    return carried * 2;
  });
  CHECK(builder.size_at(last, 0).is(Op::size));
}

TEST_CASE_FIXTURE(Draft, "a counter that a loop carries is a formula of its rounds") {
  const Value last =
      repeated(literal(builder, DType::int64, {1}, {5}), [](Value carried) { return carried + 1; });
  const Expr rounds = builder.size_at(last, 0) - 5;
  CHECK(rounds.is(Op::size));
  CHECK(depends_on_round(rounds));
}

TEST_CASE_FIXTURE(Draft, "a check that fails on constants is left for the run to report") {
  const Value y = gather(weights({3}), literal(builder, DType::int64, {2}, {0, 7}), 0);
  CHECK(y.constant() == nullptr);
}

TEST_CASE_FIXTURE(Draft, "a rule of sizes is settled at once where it can be") {
  builder.require(n >= 0, "never");
  CHECK(graph.nodes.empty());
  CHECK_THROWS_WITH_AS(builder.require_equal(n + 1, n, "the sizes"), "the sizes differ: n + 1 and n", Error);
  CHECK(builder.dimension(n - 2) == max(n - 2, 0));
  CHECK(builder.require_equal(n, 4, "the sizes") == 4);
  CHECK(count_of<primitive::Require>(graph) == 2);
}

TEST_CASE_FIXTURE(Draft, "a check settles those after it, up to the end of its branch") {
  builder.add_step(primitive::If{n > 0});
  builder.require_equal(n, 4, "the sizes");
  builder.require(n > 2, "implied");
  CHECK(count_of<primitive::Require>(graph) == 1);
  CHECK_THROWS_WITH_AS(builder.require_equal(n, 5, "the sizes"), "the sizes differ: 4 and 5", Error);
  builder.add_step(primitive::End{});
  CHECK(builder.decided(n) == n);
}

TEST_CASE_FIXTURE(Draft, "the verifier refuses a value that escapes its branch") {
  const Value x = input({4});
  builder.add_step(primitive::If{n > 0});
  const Value inside = -x;
  builder.add_step(primitive::End{});
  output(abs(inside));
  CHECK_THROWS_WITH_AS(verify(graph), doctest::Contains("reads a value that is not there"), Bug);
}

}  // namespace
}  // namespace ingot
