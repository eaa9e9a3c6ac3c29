// The search, on a made-up model and a simulated clock.
#include "compiler/tune/tuner.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "compiler/support/error.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot::tune {
namespace {

const std::string target = "machine";
const Settings planted{{"rows", "6"}, {"tasks", "4"}};

enum class Fault : uint8_t { none, crash, wrong, hang };

/// Three kernels of a millisecond. Only "a" can gain: 10% from each knob of `planted`.
struct World final : Measurer, Monitor {
  double noise = 0.01;
  double compile_seconds = 1;
  double step_gain = 0.1;
  double model_loss = 0;  ///< of any settings, which no kernel's time shows
  double pass_gain = 0;   ///< from leaving the pass out
  int64_t most_rows = 8;
  Fault fault = Fault::none;  ///< of "b" with 2 tasks
  double interrupt_at = INFINITY;
  double broken_from = INFINITY;
  double broken_until = INFINITY;

  double now = 0;
  std::vector<Record> file;
  std::vector<MeasureInput> inputs;
  Random random{1};

  Outcome tune_for(double budget, std::vector<Record> borrowed = {}) {
    now = 0;
    inputs.clear();
    return tune(*this, *this, target, {std::move(borrowed), file}, budget);
  }

  [[nodiscard]] TunedKernels best() const {
    Tuning tuning;
    add_best(file, tuning);
    return tuning[target];
  }

  [[nodiscard]] double seconds() const override { return now; }
  bool carry_on(double /*speedup*/) override { return now < interrupt_at; }
  void keep(const std::vector<Record>& records) override {
    file.insert(file.end(), records.begin(), records.end());
  }

  MeasureResult measure(const MeasureInput& input, const std::function<bool()>& keep_waiting) override {
    inputs.push_back(input);
    TunedKernels settings = input.settings;
    const Fault now_fault = settings["b"]["tasks"] == "2" ? fault : Fault::none;
    const bool is_broken = now >= broken_from && now < broken_until;
    const double end = now_fault == Fault::hang ? INFINITY : now + compile_seconds + input.race_seconds;
    for (; now < end; now += 0.01) {
      if (!keep_waiting()) return {MeasureResult::End::stopped};
    }
    if (is_broken) return {MeasureResult::End::failed, "no device"};
    if (now_fault != Fault::none)
      return {MeasureResult::End::failed, now_fault == Fault::crash ? "crashed" : "differs"};
    return simulate(input.kind, std::move(settings));
  }

 private:
  MeasureResult simulate(MeasureInput::Kind kind, TunedKernels settings) {
    MeasureResult result{.workload = "calls", .prepare_seconds = compile_seconds};
    Choices passes(settings["graph"]);
    double gain = passes.flag("pass", true) ? 0 : pass_gain;
    result.sites.push_back({"graph", std::string(graph_schedule), {}, passes.knobs()});
    for (const std::string key : {"a", "b", "c"}) {
      Choices choices(settings[key]);
      std::vector<int64_t> row_options(most_rows);
      std::iota(row_options.begin(), row_options.end(), 1);
      const bool has_rows = choices.number("rows", 1, row_options) == 6;
      const bool has_tasks = choices.number("tasks", 1, {2, 4}) == 4;
      const double site_gain = key == "a" ? (has_rows ? step_gain : 0) + (has_tasks ? step_gain : 0) : 0;
      result.sites.push_back({key, "matmul", {}, choices.knobs(), {0}});
      result.site_gains[key] = {1e-3, site_gain + some_noise(), noise};
      gain += site_gain / 3;
    }
    result.model_gain = {3e-3};
    if (kind == MeasureInput::Kind::model)
      result.model_gain = {3e-3, gain - model_loss + some_noise() / 3, noise / 3};
    return result;
  }

  /// Uniform, with `noise` as its standard deviation.
  double some_noise() {
    return noise * std::numbers::sqrt3 * static_cast<double>(random.between(-1000, 1000)) / 1000;
  }
};

Record best_record(const std::string& key, const Settings& settings) {
  return {.target = target, .key = key, .settings = settings};
}

TEST_CASE("tuner: finds a planted best, and reports it") {
  World world;
  const Outcome outcome = world.tune_for(300);
  CHECK(world.best()["a"] == planted);
  CHECK(outcome.changes.at(0).site.key == "a");
  CHECK(outcome.changes.at(0).before / outcome.changes.at(0).after ==
        doctest::Approx(std::exp(0.2)).epsilon(0.02));
  CHECK(outcome.before / outcome.after == doctest::Approx(std::exp(0.2 / 3)).epsilon(0.02));
}

TEST_CASE("tuner: keeps nothing from pure noise") {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    World world;
    world.step_gain = 0;
    world.noise = 0.05;
    world.random = Random(seed);
    const Outcome outcome = world.tune_for(100);
    CHECK(outcome.candidates > 30);
    CHECK(world.best().empty());
    CHECK(outcome.after == outcome.before);
  }
}

TEST_CASE("tuner: keeps nothing that does not hold in the whole model") {
  World world;
  world.model_loss = 0.1;
  CHECK(world.tune_for(300).changes.empty());
  CHECK(world.best().empty());
}

TEST_CASE("tuner: leaves out a pass that does not pay") {
  World world;
  world.pass_gain = 0.1;
  world.tune_for(300);
  CHECK(world.best()["graph"] == Settings{{"pass", "0"}});
  CHECK(world.best()["a"] == planted);
}

TEST_CASE("tuner: tries a pass once, in the first run that has time for it") {
  World world;
  const auto tries_pass = [&](double budget) {
    world.tune_for(budget);
    return std::ranges::any_of(world.inputs,
                               [](const MeasureInput& e) { return e.settings.contains("graph"); });
  };
  CHECK(!tries_pass(6));
  CHECK(tries_pass(60));
  CHECK(!tries_pass(60));
}

TEST_CASE("tuner: drops only the candidates that fail, goes on, and never tries them again") {
  for (const auto& [fault, reason] :
       {std::pair{Fault::crash, "crashed"}, {Fault::wrong, "differs"}, {Fault::hang, "took too long"}}) {
    World world;
    world.fault = fault;
    CHECK(world.tune_for(1000).dropped > 0);
    CHECK(world.best()["a"] == planted);
    std::set<Settings> dropped;
    for (const Record& record : world.file) {
      if (record.kind != Record::Kind::dropped) continue;
      CHECK(record.key == "b");
      CHECK(record.settings.at("tasks") == "2");
      CHECK(record.reason == reason);
      dropped.insert(record.settings);
    }
    world.tune_for(1000);
    for (MeasureInput& input : world.inputs) CHECK(!dropped.contains(input.settings["b"]));
  }
}

TEST_CASE("tuner: blames no candidate for the machine") {
  World world;
  world.most_rows = 100;
  world.broken_from = 20;
  SUBCASE("that fails for a moment") {
    world.broken_until = 22;
    world.tune_for(100);
  }
  SUBCASE("that fails for good") {
    CHECK_THROWS_WITH_AS(world.tune_for(100), doctest::Contains("no device"), Error);
  }
  CHECK(std::ranges::count(world.file, Record::Kind::dropped, &Record::kind) == 0);
}

TEST_CASE("tuner: ends within a tenth of its budget") {
  for (const double budget : {0.5, 0.98, 3.0, 4.0, 5.0, 7.0, 10.0, 13.0, 20.0, 60.0, 300.0}) {
    for (const Fault fault : {Fault::none, Fault::hang}) {
      CAPTURE(budget);
      World world;
      world.most_rows = 100;
      world.fault = fault;
      const Outcome outcome = world.tune_for(budget);
      CHECK(world.now <= 1.1 * budget);
      CHECK(world.now >= 0.9 * budget);
      if (budget < 0.9) CHECK(outcome.before == 0);
    }
  }
}

TEST_CASE("tuner: ends early once it has tried everything") {
  World world;
  world.tune_for(10000);
  CHECK(world.now < 1000);
}

TEST_CASE("tuner: resumes after an interrupt, and a later run loses nothing") {
  World world;
  world.interrupt_at = 60;
  const Outcome first = world.tune_for(1000);
  CHECK(world.now < 61);
  world.interrupt_at = INFINITY;
  CHECK(first.candidates > 0);
  CHECK(world.tune_for(300).resumed == first.candidates);
  for (const double budget : {0.5, 2.0, 5.0, 20.0, 300.0}) {
    world.tune_for(budget);
    CHECK(world.best()["a"] == planted);
  }
}

TEST_CASE("tuner: copies a borrowed record that holds, and no other") {
  World world;
  world.tune_for(3, {best_record("a", planted), best_record("elsewhere", planted)});
  CHECK(world.best() == TunedKernels{{"a", planted}});
}

TEST_CASE("tuner: takes back records that slow the model or fail in it") {
  World world;
  world.file = {best_record("b", {{"tasks", "2"}}), best_record("elsewhere", planted)};
  SUBCASE("slow") { world.model_loss = 0.1; }
  SUBCASE("failing") { world.fault = Fault::crash; }
  world.tune_for(6);
  CHECK(world.best() == TunedKernels{{"elsewhere", planted}});
}

TEST_CASE("tuner: a passing failure takes no record back") {
  World world;
  world.file = {best_record("a", planted)};
  world.broken_from = 1;
  world.broken_until = 2;
  world.tune_for(6);
  CHECK(world.best()["a"] == planted);
}

}  // namespace
}  // namespace ingot::tune
