// A loaded pair, known to match and to suit this machine. Immutable.
#pragma once

#include <vector>

#include "runtime/src/file.hpp"
#include "runtime/src/plan.hpp"
#include "runtime/src/port_table.hpp"
#include "runtime/src/shared_library.hpp"

namespace ingot::runtime {

class Model {
 public:
  Model(const PairPaths& paths, DLDevice device);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const IngotLibrary& library() const { return library_.table(); }
  [[nodiscard]] const PortTable& inputs() const { return inputs_; }
  [[nodiscard]] const PortTable& outputs() const { return outputs_; }

 private:
  Plan plan_;
  SharedLibrary library_;
  PortTable inputs_;
  PortTable outputs_;
};

}  // namespace ingot::runtime
