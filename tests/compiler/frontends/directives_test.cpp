// What each directive does to the loops, and what is refused.
#include "compiler/ir/loop/print.hpp"
#include "tests/compiler/helpers.hpp"
#include "tests/compiler/scheduled_operator.hpp"

namespace ingot {
namespace {

const std::string doubling = R"(input x: float32[m, n]
  output y: float32[m, n]
  y[i, j] = x[i, j] * 2)";
const std::string row_sums = R"(input x: float32[m, n]
  output y: float32[m]
  y[i] = sum(k in n: x[i, k]))";
const std::string window = R"(input x: float32[m, n]
  output y: float32[m, n - 1]
  t[i in m, j in n] = sqrt(x[i, j])
  y[i, j] = t[i, j] + t[i, j + 1])";
const std::string three_outputs = R"(input x: float32[m, n]
  output y: float32[m, n]
  output t: float32[m, n]
  output edge: float32[m]
  t[i, j] = sqrt(x[i, j])
  edge[i] = t[i, 0]
  y[i, j] = t[i, j] * 2)";

/// The text of the operator's only node, after its arguments.
std::string loops_of(const std::string& body, const std::string& schedule, const Shape& shape = {3, 8}) {
  const ScheduledOperator scheduled(body, schedule, {shape});
  REQUIRE(scheduled.node_count() == 1);
  const std::string text = to_text(scheduled.kernels().at(0));
  const size_t start = text.find('\n', text.rfind("  output "));
  return lines(text.substr(start, text.rfind("\n}") - start));
}

std::string refusal_of(const std::string& body, const std::string& schedule,
                       const Shape& shape = {3, 8}) try {
  const ScheduledOperator scheduled(body, schedule, {shape});
  return "taken";
} catch (const SourceError& error) {
  return error.what();
}

TEST_CASE("a split that does not divide is guarded, and its loops can be reordered") {
  CHECK(loops_of(doubling, "split y.j by 3 into a, b\n reorder y.a, y.b, y.i") == lines(R"(
    parallel task in 1 {
      for y.a in 3 {
        for y.b in 3 {
          if y.b + y.a * 3 < 8 {
            for y.i in 3 {
              y[y.b + y.a * 3 + y.i * 8] = x[y.b + y.a * 3 + y.i * 8] * float32(2)
            }
          }
        }
      }
    })"));
}

TEST_CASE("fused loops become tasks, and only a vector at the edge is masked") {
  CHECK(
      loops_of(doubling, "fuse y.i, y.j into e\n split y.e by 16 into a, b\n parallel y.a\n vectorize y.b") ==
      lines(R"(
    parallel task in 2 {
      let y.a in 2 = task
      if y.a * 16 + 15 < 24 {
        y[ramp(y.a * 16, 1, 16)] = x[ramp(y.a * 16, 1, 16)] * float32(2)
      } else {
        let y.b.lane.taken0: boolx16 = ramp(y.a * 16, 1, 16) < 24
        if lanes_max(y.b.lane.taken0) {
          y[ramp(y.a * 16, 1, 16) if y.b.lane.taken0] = x[ramp(y.a * 16, 1, 16) if y.b.lane.taken0] * float32(2)
        }
      }
    })"));
}

TEST_CASE("a loop is unrolled") {
  CHECK(loops_of(doubling, "unroll y.j", {3, 2}) == lines(R"(
    parallel task in 1 {
      for y.i in 3 {
        y[y.i * 2] = x[y.i * 2] * float32(2)
        y[y.i * 2 + 1] = x[y.i * 2 + 1] * float32(2)
      }
    })"));
}

TEST_CASE("each lane of a vectorized sum has its own total") {
  CHECK(loops_of(row_sums, "split y.k by 4 into a, b\n vectorize y.b") == lines(R"(
    local y.total: float32[4]
    parallel task in 1 {
      for y.i in 3 {
        y.total[ramp(0, 1, 4)] = float32(0)
        for y.a in 2 {
          y.total[ramp(0, 1, 4)] = y.total[ramp(0, 1, 4)] + x[ramp(y.a * 4 + y.i * 8, 1, 4)]
        }
        let total: float32 = float32(0)
        for y.b.12 in 4 {
          total = total + y.total[y.b.12]
        }
        y[y.i] = total
      }
    })"));
}

TEST_CASE("threads fill a shared stage together, between barriers") {
  CHECK(loops_of(row_sums, "split y.k by 4 into a, b\n bind y.i to threads\n stage x in shared at y.a") ==
        lines(R"(
    shared x.staged.tile: float32[12]
    local y.total: float32[1]
    parallel task in 1 threads thread in 3 {
      let y.i in 3 = thread
      y.total[0] = float32(0)
      for y.a in 2 {
        for x.staged.0.round in 4 {
          x.staged.tile[thread + x.staged.0.round * 3] = x[y.a * 4 + thread + x.staged.0.round * 3 + (thread + x.staged.0.round * 3) / 4 * 4]
        }
        barrier
        for y.b in 4 {
          y.total[0] = y.total[0] + x.staged.tile[y.b + y.i * 4]
        }
        barrier
      }
      y[y.i] = y.total[0]
    })"));
}

TEST_CASE("a tensor is computed at a loop with its halo") {
  CHECK(loops_of(window, "split y.j by 4 into a, b\n compute t at y.a", {3, 9}) == lines(R"(
    local t.tile: float32[5]
    parallel task in 1 {
      for y.i in 3 {
        for y.a in 2 {
          for t.j in 5 {
            t.tile[t.j] = sqrt(x[y.a * 4 + t.j + y.i * 9])
          }
          for y.b in 4 {
            y[y.b + y.a * 4 + y.i * 8] = t.tile[y.b] + t.tile[y.b + 1]
          }
        }
      }
    })"));
}

TEST_CASE("a tensor that is computed at a loop is stored from there, and feeds an output of another shape") {
  CHECK(loops_of(three_outputs, "parallel y.i\n compute t at y.j") == lines(R"(
    local t.tile: float32[1]
    parallel task in 3 {
      let y.i in 3 = task
      for y.j in 8 {
        t.tile[0] = sqrt(x[y.j + y.i * 8])
        t[y.j + y.i * 8] = t.tile[0]
        if y.j == 0 {
          edge[y.i] = t.tile[0]
        }
        y[y.j + y.i * 8] = t.tile[0] * float32(2)
      }
    })"));
}

TEST_CASE("a line that no directive names is inlined, unless it has a reduction") {
  CHECK(ScheduledOperator(window, "parallel y.i", {{3, 8}}).node_count() == 1);
  const std::string centred = R"(input x: float32[m, n]
    output y: float32[m, n]
    t[i in m] = sum(k in n: x[i, k])
    y[i, j] = x[i, j] - t[i])";
  const ScheduledOperator apart(centred, "parallel y.i", {{3, 8}});
  CHECK(apart.kernels().size() == 1);
  CHECK(apart.node_count() > 1);
  CHECK(ScheduledOperator(centred, "parallel y.i\n parallel t.i", {{3, 8}}).kernels().size() == 2);
}

TEST_CASE("a directive that is wrong is refused with the reason") {
  const std::string causal = R"(input x: float32[m, n]
    output y: float32[m]
    y[i] = sum(k in i + 1: x[k, 0]))";
  const std::string two_readers = R"(input x: float32[m, n]
    output y: float32[m]
    t[i in m, j in n] = sqrt(x[i, j])
    u[i in m] = max(k in n: t[i, k])
    y[i] = sum(k in n: t[i, k]) + u[i] + x[i, 0])";
  const std::string two_sums = R"(input x: float32[m, n]
    output y: float32[m]
    y[i] = sum(k in n: x[i, k]) / max(l in n: x[i, l]))";
  const Shape free{3, size_named("n")};
  struct Case {
    std::string body;
    std::string schedule;
    const char* reason;
    Shape shape{3, 8};
  };
  for (const Case& each : std::vector<Case>{
           {row_sums, "parallel y.k", "would race"},
           {row_sums, "split y.k by 2 into a, b\n bind y.b to threads", "would race"},
           {row_sums, "fuse y.i, y.k into e", "cannot be fused with an axis"},
           {causal, "reorder y.k, y.i", R"(the extent of "k" depends on "i")"},
           {causal, "vectorize y.i", "from lane to lane"},
           {causal, "split y.k by 2 into a, b\n bind y.i to threads\n stage x in shared at y.a",
            "thread to thread"},
           {two_readers, "compute t at y.i", R"("u" also reads "t", and is not computed inside)"},
           {two_readers, "compute u at y.k", "outside its reduction"},
           {two_readers, "compute y at u.i", R"("u" does not read "y")"},
           {two_sums, "unroll y.k", "its line's only one"},
           {window, "compute t at y.i\n parallel t.i", "inside another's loop"},
           {window, "compute t at y.i\n compute t at y.j", "another loop already"},
           {window, "compute t in local at y.i", "need constant extents", free},
           {window, "vectorize y.j\n compute t at y.j", "at a vectorized loop"},
           {window, "compute x at y.i", "it can be staged"},
           {doubling, "unroll y.j", "is not a constant; split it", free},
           {doubling, "vectorize y.j", "is not a constant; split it", free},
           {doubling, "bind y.j to threads", "constant number of threads", free},
           {doubling, "split y.j by n into a, b", "must be a constant", free},
           {doubling, "split y.j by 0 into a, b", "must be a constant from 1"},
           {doubling, "unroll y.i, y.j", "unrolling this loop gives more", {1000, 1000}},
           {doubling, "bind y.i to threads\n bind y.j to threads", "bound to threads already"},
           {doubling, "unroll y.j\n vectorize y.j", "already vectorized, unrolled"},
           {doubling, "parallel y.j", "reorder them"},
           {doubling, "reorder y.j, y.j", "named twice"},
           {doubling, "split y.j by 2 into a, b\n unroll y.j", R"(no loop "y.j"; "y" has a, b, i)"},
           {doubling, "split y.j by 2 into i, b", "already is a loop"},
           {doubling, "tile y.j", "expected a directive"},
           {doubling, "}\n schedule gpu {\n unroll y.z", R"(no loop "y.z")"},
       }) {
    const std::string refusal = refusal_of(each.body, each.schedule, each.shape);
    CHECK_MESSAGE(refusal.find(each.reason) != std::string::npos, each.schedule, " gives ", refusal);
  }
}

}  // namespace
}  // namespace ingot
