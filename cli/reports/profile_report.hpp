// What --profile prints, and what --trace writes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "cli/output/json.hpp"
#include "cli/running/roofline.hpp"
#include "cli/running/runner.hpp"

namespace ingot::cli {

/// The kernel calls that ran, as means for one run, and on the CPU each held against the least time
/// that it could take. Their tasks bound what more threads could gain.
class ProfileReport {
 public:
  /// Makes `runs` more runs, and measures the machine.
  ProfileReport(Runner& runner, size_t runs);

  /// These two put the slowest call first.
  [[nodiscard]] std::string text() const;
  void add_to(Json::Fields& report) const;

  /// The calls in the graph's order, end to end, in the Trace Event Format.
  [[nodiscard]] Json trace() const;

 private:
  static constexpr std::array bound_threads{8, 16, 64};

  struct Entry {
    size_t call = 0;
    std::string kernel;
    std::vector<std::string> nodes;
    double invocations = 0;
    double seconds = 0;
    double flops = 0;
    double needed_flops = 0;
    double bytes = 0;
    double packed_bytes = 0;
    double floor_seconds = 0;
    std::string bound;
    double tasks = 0;
    double serial_seconds = 0;                                    // on one thread
    std::array<double, bound_threads.size()> parallel_seconds{};  // at best, on each of those

    [[nodiscard]] double speedup(size_t i) const;
  };

  static std::vector<Entry> entries_of(Runner& runner, size_t runs);

  void find_floor(Entry& entry, const Roofline& roofline);
  void find_parallel_seconds(const Runner& runner);
  [[nodiscard]] std::vector<Entry> slowest_first() const;
  [[nodiscard]] std::string speedups_text() const;
  static Json speedups_json(const Entry& entry);
  [[nodiscard]] Json json_of(const Entry& entry) const;

  std::vector<Entry> entries_;
  std::optional<Roofline> roofline_;
  Entry total_{.kernel = "total"};
};

}  // namespace ingot::cli
