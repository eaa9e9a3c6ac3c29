// A model's inputs, or its outputs, as callers see them.
#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/plan/key_vector.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

/// Positions count the listed inputs first, then the overridable ones, and then the constants.
class PortTable {
 public:
  /// `kind` is input or output. The plan must outlive the table.
  PortTable(const Plan& plan, BufferKind kind);

  [[nodiscard]] const char* role() const { return role_; }
  /// How many a run by position must pass, and how many it may.
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] size_t size_with_overridable() const { return size_with_overridable_; }

  [[nodiscard]] const IngotTensorInfo& operator[](size_t position) const { return entries_[position].info; }
  /// Each counts from the first of its kind, and gives null past the last.
  [[nodiscard]] const IngotTensorInfo* info(size_t index) const { return within(0, size_, index); }
  [[nodiscard]] const IngotTensorInfo* overridable(size_t index) const {
    return within(size_, size_with_overridable_, index);
  }
  [[nodiscard]] const IngotTensorInfo* constant(size_t index) const {
    return within(size_with_overridable_, entries_.size(), index);
  }

  [[nodiscard]] bool is_unused(const char* name) const;
  /// The position of what a run can pass by this name; refuses any other name.
  [[nodiscard]] size_t find(const char* name) const;
  /// The same, but refuses an overridable input too.
  [[nodiscard]] size_t find_listed(const char* name) const;
  void require_count(size_t given) const {
    if (given < size_ || given > size_with_overridable_) refuse_count(given);
  }

 private:
  struct Axes {
    Axes() = default;
    explicit Axes(const Declaration::Shape& shape);

    std::vector<int64_t> sizes;
    std::vector<const char*> names;
  };

  struct Entry {
    Declaration::Shape shape;
    Axes compiled;
    Axes declared;
    std::unique_ptr<KeyVector> keys;
    IngotTensorInfo info{};
  };

  /// `port` is its first, and null for a constant.
  void add(const Plan& plan, const Declaration& declaration, const Port* port);
  [[nodiscard]] const IngotTensorInfo* within(size_t first, size_t end, size_t index) const {
    return index < end - first ? &entries_[first + index].info : nullptr;
  }
  [[noreturn]] void refuse_count(size_t given) const;
  [[nodiscard]] std::string quoted_names(size_t count) const;

  const char* role_;
  size_t size_ = 0;
  size_t size_with_overridable_ = 0;
  std::span<const std::string> unused_;
  std::vector<Entry> entries_;
  std::unordered_map<std::string_view, size_t> positions_;
};

}  // namespace ingot::runtime
