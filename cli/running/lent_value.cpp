#include "cli/running/lent_value.hpp"

#include <ingot/ingot.hpp>
#include <utility>

namespace ingot::cli {

using Kind = NamedValue::Kind;

LentValue::LentValue(const NamedValue& value) {
  for (const Tensor& tensor : value.tensors) {
    tensors_.push_back(tensor.dtype() == DType::string ? strings_.emplace_back(tensor).view()
                                                       : as_dlpack(tensor));
  }
  sequence_ = {tensors_.data(), tensors_.size()};
  if (value.kind == Kind::tensor) view_ = tensors_[0];
  if (value.kind == Kind::sequence) view_ = sequence_view(&sequence_);
  if (value.kind == Kind::map) {
    map_ = {tensors_[0], tensors_[1]};
    view_ = map_view(&map_);
  }
}

NamedValue as_value(std::string name, const DLTensor& output) {
  if (!has_value(output)) return {std::move(name), Kind::none};
  if (output.dtype.code != INGOT_DL_SEQUENCE) return {std::move(name), Kind::tensor, {as_tensor(output)}};
  NamedValue value{std::move(name), Kind::sequence};
  for (const DLTensor& tensor : sequence_tensors(output)) value.tensors.push_back(as_tensor(tensor));
  return value;
}

}  // namespace ingot::cli
