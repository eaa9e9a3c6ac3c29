// What inspect says about a pair for a GPU: which calls stay on the CPU, and where a run must wait.
#pragma once

#include <ingot/plan.hpp>
#include <optional>
#include <string>
#include <vector>

#include "cli/output/json.hpp"

namespace ingot::cli {

class PlacementReport {
 public:
  /// The plan must outlive the report.
  explicit PlacementReport(const runtime::Plan& plan);

  [[nodiscard]] std::string text() const;
  void add_to(Json::Fields& report) const;

 private:
  /// A step at which the host waits: a copy between the devices, or a read of a size from the GPU.
  struct Wait {
    std::optional<size_t> after_call;
    bool in_loop = false;
    bool is_copy = false;
    bool to_gpu = false;
    runtime::Size size = 0;  ///< the bytes that it copies, or the register that it reads into
  };

  void visit(const runtime::Steps& steps, bool in_loop);
  [[nodiscard]] Json size_json(runtime::Size size) const;
  [[nodiscard]] std::string cause_of(const Wait& wait) const;
  /// Empty if a run can replay as one CUDA graph.
  [[nodiscard]] std::string obstacle_to_graph() const;

  const runtime::Plan& plan_;
  std::vector<size_t> cpu_calls_;
  std::vector<Wait> waits_;
  std::optional<size_t> last_call_;
};

}  // namespace ingot::cli
