// All the states and caches of a Context, and what a caller does with them between runs. ingot.h states the
// contract of each operation. One that fails changes none.
#pragma once

#include <ingot/ingot.h>

#include <span>
#include <vector>

#include "runtime/exec/model.hpp"
#include "runtime/exec/states/state.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {

class States {
 public:
  /// `gpu` is null for a model that runs on the CPU.
  States(const Model& model, Heap& heap, GpuExecutor* gpu);

  [[nodiscard]] std::span<State> all() { return states_; }

  [[nodiscard]] int64_t cache_length() const;
  void truncate_caches(int64_t length);

  void get(const char* name, DLTensor& tensor);
  void set(const char* name, const DLTensor& tensor);
  void reset(const char* name);
  void reorder(const char* name, int32_t axis, std::span<const int64_t> positions);
  /// The GPU must have finished the other's runs.
  void copy_from(const States& other);

  void release_standby();

 private:
  [[nodiscard]] size_t find(const char* name) const;
  /// Holds the tensor against an input that reads the state.
  [[nodiscard]] TensorCheck check(size_t state, const DLTensor& tensor) const;
  /// Stages what is to change, lets a GPU finish that, and commits it.
  void change(const auto& is_changed, const auto& stage);

  const Model& model_;
  GpuExecutor* gpu_;
  Slabs slabs_;
  std::vector<State> states_;
  std::vector<int64_t> described_shape_;
};

}  // namespace ingot::runtime
