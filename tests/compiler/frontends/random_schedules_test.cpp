// Any schedule is either refused, or gives what the plain definition gives.
#include <cstdlib>

#include "compiler/support/text.hpp"
#include "tests/compiler/helpers.hpp"
#include "tests/compiler/scheduled_operator.hpp"

namespace ingot {
namespace {

struct Line {
  std::string tensor;
  std::vector<std::string> loops;  ///< a reduction's start with k; an input has none
};

/// Its one input is x: float32[m, n].
struct Pipeline {
  std::string body;
  std::vector<Line> lines;
};

const std::vector<Pipeline>& pipelines() {
  static const std::vector<Pipeline> all{
      {R"(output y: float32[m, m]
          t[i in m, j in n] = x[i, j] + 1
          y[i, j] = sum(k in n: t[i, k] * x[j, k]) + 2)",
       {{"t", {"i", "j"}}, {"y", {"i", "j", "k"}}}},
      {R"(output y: float32[m, n]
          output t: float32[m, n]
          t[i, j] = sum(k in 3: x[i, min(max(j + k - 1, 0), n - 1)])
          y[i, j] = t[max(i - 1, 0), j] + t[i, j] + select(i + 1 < m, t[i + 1, j], 7))",
       {{"t", {"i", "j", "k"}}, {"y", {"i", "j"}}}},
      {R"(output y: float32[m, n]
          output edge: float32[m]
          output columns: float32[n]
          t[i in m, j in n] = x[i, j] + 1
          edge[i] = select(n > 0, t[i, 0], 5)
          columns[j] = sum(k in m: t[k, j]) + 1
          u[i in m, j in n] = t[i, j] * 2
          y[i, j] = u[i, j] + t[i, n - 1 - j])",
       {{"t", {"i", "j"}}, {"u", {"i", "j"}}, {"y", {"i", "j"}}}},
      {R"(output y: float32[m, n]
          output t: float32[m]
          t[i] = max(k in n: x[i, k])
          u[i in m, j in n] = x[i, j] - t[i]
          y[i, j] = sum(k in j + 1: u[i, k]) + 1)",
       {{"t", {"i", "k"}}, {"u", {"i", "j"}}, {"y", {"i", "j", "k"}}}},
      {R"(output y: float32[max(m - 2, 0), n / 2]
          output t: float32[m, n]
          t[i, j] = x[i, j] * 3
          y[i, j] = sum(k in 3, kk in 2: t[i + k, 2 * j + kk]))",
       {{"t", {"i", "j"}}, {"y", {"i", "j", "k", "kk"}}}},
      {R"(output y: float32[max(m - 2, 0), 2 * n]
          output t: float32[m, n]
          t[i, j] = x[i, j] + 4
          u[i in m, j in n] = t[i, index(x[i, j]) % n] + t[i, j]
          y[i, j] = u[i + 2, j / 2] + u[i, j / 2])",
       {{"t", {"i", "j"}}, {"u", {"i", "j"}}, {"y", {"i", "j"}}}},
      {R"(output y: float32[max(m - 1, 0)]
          output t: float32[m, n]
          t[i, j] = x[i, j] + 4
          y[i] = sum(k in n: t[i, k] * t[i + 1, k]) + 1)",
       {{"t", {"i", "j"}}, {"y", {"i", "k"}}}},
  };
  return all;
}

/// Most of its schedules are sound, so that the test is not one of refusals alone.
class Scheduler {
 public:
  Scheduler(Random& random, std::vector<Line> lines) : random_(random), lines_(std::move(lines)) {}

  std::string schedule() {
    for (size_t line = lines_.size(); line-- > 0;) {
      const bool is_last = line + 1 == lines_.size();
      const bool is_placed = !is_last && !one_in(4);
      if (is_last || one_in(2)) arrange(lines_[line], !is_placed);
      if (is_placed) place("compute", lines_[line].tensor, line + 1);
    }
    if (one_in(2)) place("stage", "x", 0);
    if (one_in(6)) place("stage", "t", 1);
    return text_;
  }

 private:
  bool one_in(int64_t count) { return random_.between(1, count) == 1; }
  int64_t position_in(const Line& line) { return random_.between(0, std::ssize(line.loops) - 1); }

  void arrange(Line& line, bool is_root) {
    std::vector<std::string>& loops = line.loops;
    const auto full = [&](const std::string& loop) { return line.tensor + "." + loop; };
    for (int64_t step = random_.between(0, 4); step > 0; --step) {
      const int64_t at = position_in(line);
      const std::string old = loops[at];
      if (at + 1 < std::ssize(loops) && one_in(5)) {
        loops[at] += "f";
        text_ += fmt::format("fuse {}, {} into {}\n", full(old), full(loops[at + 1]), loops[at]);
        loops.erase(loops.begin() + at + 1);
      } else {
        text_ += fmt::format("split {} by {} into {}o, {}c\n", full(old), random_.between(1, 5), old, old);
        loops[at] += "c";
        loops.insert(loops.begin() + at, old + "o");
      }
    }
    for (int64_t swaps = random_.between(0, 2); swaps > 0; --swaps) {
      const int64_t first = position_in(line);
      std::swap(loops[first], loops[position_in(line)]);
    }
    text_ += fmt::format("reorder {}\n", join(loops, ", ", full));

    std::vector<std::string> threads;
    for (const std::string& loop : loops) {
      const bool can_bind = (is_root && loop[0] != 'k') || one_in(30);
      const bool is_constant = loop.back() == 'c' || one_in(10);
      if (loop == loops.front() && can_bind && one_in(2)) {
        text_ += fmt::format("parallel {}\n", full(loop));
      } else if (is_constant && can_bind && one_in(3)) {
        threads.push_back(full(loop));
      } else if (is_constant && one_in(2)) {
        text_ +=
            fmt::format("{} {}\n", loop == loops.back() || one_in(4) ? "vectorize" : "unroll", full(loop));
      }
    }
    if (!threads.empty()) text_ += fmt::format("bind {} to threads\n", join(threads, ", "));
  }

  void place(std::string_view verb, const std::string& tensor, size_t first_host) {
    const Line& host = one_in(3) ? lines_[first_host] : lines_.back();
    const auto* scope =
        random_.pick(std::array{"", "", " in local", " in shared", " in shared", " in global"});
    text_ += fmt::format("{} {}{} at {}.{}\n", verb, tensor, scope, host.tensor,
                         host.loops[position_in(host) / (one_in(2) ? 2 : 1)]);
  }

  Random& random_;
  std::vector<Line> lines_;
  std::string text_;
};

/// Whether the schedule was taken.
bool try_random_schedule(uint64_t seed) {
  Random random(seed);
  const Pipeline pipeline = random.pick(pipelines());
  const std::string body = "input x: float32[m, n]\n" + pipeline.body;
  const std::string schedule = Scheduler(random, pipeline.lines).schedule();
  const Exprs free{size_named("m"), size_named("n")};
  const Exprs sizes{random.between(0, 7), random.between(0, 9)};
  Shape shape = free;  // a size of 0 stays free, since no schedule applies to what is known to be empty
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (sizes[axis] != 0 && random.between(0, 1) == 1) shape[axis] = sizes[axis];
  }
  const std::string title =
      fmt::format("seed {}, [{}, {}] = [{}, {}]\n{}\n{}", seed, to_text(shape[0]), to_text(shape[1]),
                  to_text(sizes[0]), to_text(sizes[1]), body, schedule);
  INFO(title);
  try {
    const auto results = ScheduledOperator(body, schedule, {shape}).run(substituting(free, sizes));
    CHECK(results == ScheduledOperator(body, "", {shape}).run(substituting(free, sizes)));
    return true;
  } catch (const SourceError& error) {
    const std::string message = error.what();
    const auto gives = [&](const char* reason) { return message.find(reason) != std::string::npos; };
    // The verifier's refusals are not among these: they would be faults in the kernel that was written.
    const std::array reasons{"side this loop",   "inside another",   "must stay inside", "reorder them",
                             "constant",         "reduction's loop", "vectorized",       "lane to lane",
                             "thread to thread", "extent varies"};
    CHECK_MESSAGE(std::ranges::any_of(reasons, gives), message);
  } catch (const Bug& bug) {
    FAIL_CHECK(std::string(bug.what()));
  }
  return false;
}

TEST_CASE("a random schedule is refused or changes nothing") {
  const char* wanted = std::getenv("INGOT_SCHEDULE_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  const uint64_t seeds = wanted == nullptr ? 400 : std::stoull(wanted);
  uint64_t taken = 0;
  for (uint64_t seed = 0; seed < seeds; ++seed) taken += try_random_schedule(seed) ? 1 : 0;
  CHECK(taken > seeds / 5);
}

}  // namespace
}  // namespace ingot
