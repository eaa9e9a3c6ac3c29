// What --profile prints.
#pragma once

#include <ingot/ingot.h>

#include <span>
#include <string>
#include <vector>

#include "cli/json.hpp"

namespace ingot::cli {

/// The kernel calls that ran, slowest first, as means for one run.
class ProfileReport {
 public:
  ProfileReport(std::span<const IngotCallProfile> calls, size_t runs);

  [[nodiscard]] std::string text() const;
  [[nodiscard]] Json json() const;

 private:
  struct Entry {
    size_t call = 0;
    std::string kernel;
    std::vector<std::string> nodes;
    double invocations = 0;
    double seconds = 0;
    double flops = 0;
    double bytes = 0;
  };

  [[nodiscard]] double share_of(const Entry& entry) const;

  std::vector<Entry> entries_;
  Entry total_;
};

}  // namespace ingot::cli
