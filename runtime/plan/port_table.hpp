// A model's inputs, or its outputs, as callers see them.
#pragma once

#include <ingot/ingot.h>

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

class PortTable {
 public:
  /// `role` is "input" or "output". The plan must outlive the table.
  PortTable(const Plan& plan, std::span<const Port> ports, const char* role);

  [[nodiscard]] const char* role() const { return role_; }
  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] const IngotTensorInfo* info(size_t position) const {
    return position < size() ? &entries_[position].info : nullptr;
  }

  /// The position of the port with this name; refuses any other name.
  [[nodiscard]] size_t find(const char* name) const;
  /// Refuses any number of tensors but one for each port.
  void require_count(size_t given) const {
    if (given != size()) refuse_count(given);
  }

 private:
  struct Entry {
    std::vector<int64_t> shape;
    std::vector<const char*> dim_names;
    IngotTensorInfo info{};
  };

  [[noreturn]] void refuse_count(size_t given) const;
  [[nodiscard]] std::string quoted_names() const;

  const char* role_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, size_t> positions_;
};

}  // namespace ingot::runtime
