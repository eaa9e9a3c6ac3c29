#include "compiler/tune/measurer.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/stopwatch.hpp"
#include "compiler/support/temporary.hpp"
#include "compiler/tune/child.hpp"

namespace ingot {

// What a child sends back.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Knob, name, value, options, shapes_weights)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Site, key, schedule, nodes, knobs, calls)

namespace tune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Gain, before, log_speedup, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MeasureResult, end, failure, workload, sites, site_gains, model_gain,
                                   prepare_seconds)

namespace {

using Json = nlohmann::json;

MeasureResult failed(std::string failure) {
  return {.end = MeasureResult::End::failed, .failure = std::move(failure)};
}

/// Such a failure is no candidate's fault, though a larger one meets it first.
bool is_about_the_disk(const std::string& message) {
  return std::ranges::any_of(std::array{ENOSPC, EDQUOT, EFBIG},
                             [&](int cause) { return message.ends_with(errno_text(cause)); });
}

class ForkingMeasurer final : public Measurer {
 public:
  ForkingMeasurer(std::string model_path, CompileOptions options, std::string target, Loader load)
      : model_path_(std::move(model_path)),
        options_(std::move(options)),
        target_(std::move(target)),
        load_(std::move(load)) {
    options_.is_transient = true;
  }

  MeasureResult measure(const MeasureInput& input, const std::function<bool()>& keep_waiting) override {
    const bool is_baseline = input.kind == MeasureInput::Kind::baseline;
    const auto folder = std::make_shared<TemporaryFolder>();
    const ChildResult child = run_in_child([&] { return answer(input, *folder); }, keep_waiting);
    if (child.end == ChildResult::End::stopped) return {.end = MeasureResult::End::stopped};
    const Json reply = child.end == ChildResult::End::done ? Json::from_cbor(child.text)
                                                           : Json{{"bug", "crashed: " + child.text}};
    if (reply.contains("error") && (!first_base_ || is_about_the_disk(reply["error"])))
      throw Error(reply["error"], reply["hint"]);
    if (!first_base_ && reply.contains("bug")) throw Bug(reply["bug"]);
    if (!reply.contains("result")) return failed(reply[reply.contains("bug") ? "bug" : "error"]);

    MeasureResult result = reply["result"];
    if (is_baseline && result.end == MeasureResult::End::done) {
      base_ = folder;
      base_sites_ = result.sites;
      if (!first_base_) first_base_ = folder;
    }
    return result;
  }

 private:
  static std::string prefix_in(const TemporaryFolder& folder) { return folder.path_of("model"); }

  [[nodiscard]] std::string answer(const MeasureInput& input, const TemporaryFolder& folder) const {
    Json reply;
    try {
      reply["result"] = build_and_run(input, prefix_in(folder));
    } catch (const Error& error) {
      reply = {{"error", error.what()}, {"hint", error.hint()}};
    } catch (const std::bad_alloc&) {
      reply = {{"error", "out of memory"}, {"hint", ""}};
    } catch (const std::exception& error) {
      reply["bug"] = error.what();
    }
    std::string bytes;  // a name may be any bytes, which JSON's text would not take
    Json::to_cbor(reply, bytes);
    return bytes;
  }

  [[nodiscard]] MeasureResult build_and_run(const MeasureInput& input, const std::string& prefix) const {
    const Stopwatch stopwatch;
    CompileOptions options = options_;
    options.tuning = {{target_, input.settings}};
    MeasureResult result{.sites = compile(model_path_, prefix, options).tuning.sites};
    const std::string rival = input.kind == MeasureInput::Kind::baseline ? prefix
                              : input.kind == MeasureInput::Kind::sites  ? prefix_in(*base_)
                                                                         : prefix_in(*first_base_);
    if (input.kind == MeasureInput::Kind::model && read_file(prefix + ".json") == read_file(rival + ".json"))
      return result;  // it is the same pair

    const std::unique_ptr<LoadedPair> base = load_(rival);
    const std::unique_ptr<LoadedPair> candidate = load_(prefix);
    if (std::string difference = candidate->difference_from(*base); !difference.empty()) {
      if (first_base_) return failed(std::move(difference));
      refuse("cannot tune {}: its results change from one run to the next ({})", model_path_, difference);
    }
    result.workload = base->workload();
    result.prepare_seconds = stopwatch.seconds();
    if (input.kind == MeasureInput::Kind::model) {
      result.model_gain = race_models(*base, *candidate, input.race_seconds);
      return result;
    }
    const std::vector<Site>& base_sites = rival == prefix ? result.sites : base_sites_;
    result.site_gains = race_sites({*base, base_sites}, {*candidate, result.sites}, input.race_seconds);
    for (const auto& [key, gain] : result.site_gains) result.model_gain.before += gain.before;
    if (result.model_gain.before == 0) result.model_gain.before = base->run();  // it calls no kernel
    return result;
  }

  std::string model_path_;
  CompileOptions options_;
  std::string target_;
  Loader load_;
  std::shared_ptr<const TemporaryFolder> first_base_;
  std::shared_ptr<const TemporaryFolder> base_;
  std::vector<Site> base_sites_;
};

}  // namespace

std::unique_ptr<Measurer> make_measurer(std::string model_path, CompileOptions options, std::string target,
                                        Loader load) {
  return std::make_unique<ForkingMeasurer>(std::move(model_path), std::move(options), std::move(target),
                                           std::move(load));
}

}  // namespace tune
}  // namespace ingot
