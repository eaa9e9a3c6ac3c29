// What --profile prints, and what --trace writes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/output/json.hpp"
#include "cli/running/roofline.hpp"
#include "cli/running/runner.hpp"

namespace ingot::cli {

/// The kernel calls that ran, as means for one run, and on the CPU each held against the least time
/// that it could take.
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
  };

  static std::vector<Entry> entries_of(Runner& runner, size_t runs);

  void find_floor(Entry& entry, const Roofline& roofline);
  [[nodiscard]] std::vector<Entry> slowest_first() const;
  [[nodiscard]] Json json_of(const Entry& entry) const;

  std::vector<Entry> entries_;
  std::optional<Roofline> roofline_;
  Entry total_{.kernel = "total"};
};

}  // namespace ingot::cli
