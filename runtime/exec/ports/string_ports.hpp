// Turns the inputs' strings into the numbers that kernels see, and the outputs' numbers back into strings.
#pragma once

#include <ingot/ingot.h>

#include <span>
#include <string>
#include <vector>

#include "runtime/exec/entry.hpp"
#include "runtime/exec/external/run_strings.hpp"

namespace ingot::runtime {

/// A run calls these in the order in which they are declared. There is one tensor for each port.
class StringPorts {
 public:
  explicit StringPorts(const Entry& entry);

  /// The inputs, with numbers in place of strings.
  std::span<const DLTensor> number_inputs(std::span<const DLTensor> inputs);
  /// Leaves the outputs of strings to the Context.
  void claim_outputs(std::span<DLTensor> outputs) const;
  /// Puts strings in place of the numbers that the run gave.
  void spell_outputs(std::span<DLTensor> outputs);

  [[nodiscard]] RunStrings& table() { return table_; }

 private:
  struct Spelled {
    std::vector<int64_t> offsets;
    std::string text;
    IngotStrings strings{};
  };

  void number(const Port& port, DLTensor& tensor, std::vector<int64_t>& numbers);
  [[nodiscard]] std::string_view string_of(int64_t number) const;

  const Plan& plan_;
  RunStrings table_;
  std::vector<DLTensor> inputs_;
  std::vector<std::vector<int64_t>> input_numbers_;
  std::vector<Spelled> outputs_;
};

}  // namespace ingot::runtime
