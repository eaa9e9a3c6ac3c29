#include "compiler/tune/laboratory.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <system_error>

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
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, end, failure, workload, sites, site_gains, model_gain,
                                   prepare_seconds)

namespace {

using Json = nlohmann::json;

Finding failed(std::string failure) { return {.end = Finding::End::failed, .failure = std::move(failure)}; }

/// Such a failure is no candidate's fault, though a larger one meets it first.
bool is_about_the_disk(const std::string& message) {
  return std::ranges::any_of(std::array{ENOSPC, EDQUOT, EFBIG}, [&](int cause) {
    return message.ends_with(std::generic_category().message(cause));
  });
}

class ForkingLaboratory final : public Laboratory {
 public:
  ForkingLaboratory(std::string model_path, CompileOptions options, std::string target, Loader load)
      : model_path_(std::move(model_path)),
        options_(std::move(options)),
        target_(std::move(target)),
        load_(std::move(load)) {
    options_.is_transient = true;
  }

  Finding conduct(const Experiment& experiment, const std::function<bool()>& keep_waiting) override {
    const bool is_baseline = experiment.kind == Experiment::Kind::baseline;
    const auto folder = std::make_shared<TemporaryFolder>();
    const ChildResult result = run_in_child([&] { return answer(experiment, *folder); }, keep_waiting);
    if (result.end == ChildResult::End::stopped) return {.end = Finding::End::stopped};
    const Json reply = result.end == ChildResult::End::done ? Json::from_cbor(result.text)
                                                            : Json{{"bug", "crashed: " + result.text}};
    if (reply.contains("error") && (!first_base_ || is_about_the_disk(reply["error"])))
      throw Error(reply["error"], reply["hint"]);
    if (!first_base_ && reply.contains("bug")) throw Bug(reply["bug"]);
    if (!reply.contains("finding")) return failed(reply[reply.contains("bug") ? "bug" : "error"]);

    Finding finding = reply["finding"];
    if (is_baseline && finding.end == Finding::End::done) {
      base_ = folder;
      base_sites_ = finding.sites;
      if (!first_base_) first_base_ = folder;
    }
    return finding;
  }

 private:
  static std::string prefix_in(const TemporaryFolder& folder) { return folder.path_of("model"); }

  [[nodiscard]] std::string answer(const Experiment& experiment, const TemporaryFolder& folder) const {
    Json reply;
    try {
      reply["finding"] = measure(experiment, prefix_in(folder));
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

  [[nodiscard]] Finding measure(const Experiment& experiment, const std::string& prefix) const {
    const Stopwatch stopwatch;
    CompileOptions options = options_;
    options.tuning = {{target_, experiment.settings}};
    Finding finding{.sites = compile(model_path_, prefix, options).tuning.sites};
    const std::string rival = experiment.kind == Experiment::Kind::baseline ? prefix
                              : experiment.kind == Experiment::Kind::sites  ? prefix_in(*base_)
                                                                            : prefix_in(*first_base_);
    if (experiment.kind == Experiment::Kind::model &&
        read_file(prefix + ".json") == read_file(rival + ".json"))
      return finding;  // it is the same pair

    const std::unique_ptr<Contestant> base = load_(rival);
    const std::unique_ptr<Contestant> candidate = load_(prefix);
    if (std::string difference = candidate->difference_from(*base); !difference.empty()) {
      if (first_base_) return failed(std::move(difference));
      refuse("cannot tune {}: its results change from one run to the next ({})", model_path_, difference);
    }
    finding.workload = base->workload();
    finding.prepare_seconds = stopwatch.seconds();
    if (experiment.kind == Experiment::Kind::model) {
      finding.model_gain = race_models(*base, *candidate, experiment.race_seconds);
      return finding;
    }
    const std::vector<Site>& base_sites = rival == prefix ? finding.sites : base_sites_;
    finding.site_gains =
        race_sites({*base, base_sites}, {*candidate, finding.sites}, experiment.race_seconds);
    for (const auto& [key, gain] : finding.site_gains) finding.model_gain.before += gain.before;
    if (finding.model_gain.before == 0) finding.model_gain.before = base->run();  // it calls no kernel
    return finding;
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

std::unique_ptr<Laboratory> laboratory_for(std::string model_path, CompileOptions options, std::string target,
                                           Loader load) {
  return std::make_unique<ForkingLaboratory>(std::move(model_path), std::move(options), std::move(target),
                                             std::move(load));
}

}  // namespace tune
}  // namespace ingot
