// The keys of an output's columns, as the tensor that callers are lent.
#pragma once

#include <ingot/ingot.h>

#include <cstdint>
#include <ingot/interface.hpp>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace ingot::runtime {

class KeyVector {
 public:
  /// There must be some keys, and all of one type.
  explicit KeyVector(std::span<const Declaration::Key> keys) : count_(std::ssize(keys)) {
    if (std::holds_alternative<int64_t>(keys.front())) {
      for (const Declaration::Key& key : keys) numbers_.push_back(std::get<int64_t>(key));
      tensor_ = {numbers_.data(), {kDLCPU, 0}, 1, {kDLInt, 64, 1}, &count_};
      return;
    }
    numbers_.push_back(0);
    for (const Declaration::Key& key : keys)
      numbers_.push_back(std::ssize(text_ += std::get<std::string>(key)));
    strings_ = {numbers_.data(), text_.data()};
    tensor_ = {&strings_, {kDLCPU, 0}, 1, {INGOT_DL_STRING, 64, 1}, &count_};
  }
  KeyVector(const KeyVector&) = delete;
  KeyVector& operator=(const KeyVector&) = delete;

  [[nodiscard]] const DLTensor& tensor() const { return tensor_; }

 private:
  int64_t count_;
  std::vector<int64_t> numbers_;  // the keys, or the offsets of their strings
  std::string text_;
  IngotStrings strings_{};
  DLTensor tensor_{};
};

}  // namespace ingot::runtime
