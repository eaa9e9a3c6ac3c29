#include "runtime/exec/ports/string_ports.hpp"

#include <algorithm>

#include "runtime/os/failure.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {
namespace {

StringTableView own_strings(const Entry& entry) {
  const Plan& plan = entry.plan();
  if (!plan.strings) return {};
  return StringTableView::of(static_cast<const std::byte*>(entry.library().weights) +
                             plan.buffers[*plan.strings].place);
}

}  // namespace

StringPorts::StringPorts(const Entry& entry)
    : plan_(entry.plan()),
      table_(own_strings(entry)),
      inputs_(plan_.inputs.size()),
      input_numbers_(plan_.inputs.size()),
      outputs_(plan_.outputs.size()) {}

std::span<const DLTensor> StringPorts::number_inputs(std::span<const DLTensor> inputs) {
  if (!plan_.strings) return inputs;
  table_.begin_run();
  std::ranges::copy(inputs, inputs_.begin());
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Port& port = plan_.inputs[position];
    if (port.is_given && inputs[position].data == nullptr) continue;  // the compiler numbered its default
    if (is_string(port.dtype)) number(port, inputs_[position], input_numbers_[position]);
  }
  return inputs_;
}

void StringPorts::number(const Port& port, DLTensor& tensor, std::vector<int64_t>& numbers) {
  const auto refuse = [&](const auto&... reason) {
    fail(INGOT_INVALID_ARGUMENT, "input \"", port.name, "\": ", reason...);
  };
  const std::span<std::byte> memory = TensorCheck("input", plan_, port, tensor).memory();
  if (memory.empty()) return;
  const auto [offsets, text] = *reinterpret_cast<const IngotStrings*>(memory.data());
  if (offsets == nullptr) refuse("expected the strings' offsets, given a null pointer");
  numbers.resize(memory.size() / sizeof(int64_t));
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (offsets[i] < 0 || offsets[i] > offsets[i + 1]) {
      refuse("expected offsets that rise from 0, given ", offsets[i], " and then ", offsets[i + 1]);
    }
  }
  if (text == nullptr && offsets[numbers.size()] != 0) {
    refuse("expected the strings' text, given a null pointer");
  }
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = table_.number_of({text + offsets[i], text + offsets[i + 1]});
  }
  tensor.data = numbers.data();
  tensor.byte_offset = 0;
}

void StringPorts::claim_outputs(std::span<DLTensor> outputs) const {
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Port& port = plan_.outputs[position];
    if (!is_string(port.dtype)) continue;
    void*& data = outputs[position].data;
    if (data != nullptr && data != &outputs_[position].strings) {
      fail(INGOT_INVALID_ARGUMENT, "output \"", port.name,
           "\": expected null data, since only the Context can hold an output of strings");
    }
    data = nullptr;
    outputs[position].device = {kDLCPU, 0};
  }
}

std::string_view StringPorts::string_of(int64_t number) const {
  const std::optional<std::string_view> string = table_.string_of(number);
  if (!string) fail(INGOT_INTERNAL_ERROR, "no string has the number ", number);
  return *string;
}

void StringPorts::spell_outputs(std::span<DLTensor> outputs) {
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Port& port = plan_.outputs[position];
    if (!is_string(port.dtype)) continue;
    const std::span<std::byte> memory = TensorCheck("output", plan_, port, outputs[position]).memory();
    auto& [offsets, text, strings] = outputs_[position];
    outputs[position].data = &strings;
    offsets.assign(1, 0);
    text.clear();
    for (const int64_t number :
         std::span(reinterpret_cast<const int64_t*>(memory.data()), memory.size() / sizeof(int64_t))) {
      text += string_of(number);
      offsets.push_back(std::ssize(text));
    }
    strings = {offsets.data(), text.data()};
  }
}

}  // namespace ingot::runtime
