#include "python/native/runner.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "python/native/interrupts.hpp"
#include "python/native/numpy.hpp"
#include "python/native/package.hpp"
#include "python/native/strings.hpp"

namespace ingot::python {
namespace {

std::span<const int64_t> shape_of(const DLTensor& tensor) {
  return {tensor.shape, static_cast<size_t>(tensor.ndim)};
}

/// It may wrap for a shape that NumPy then refuses.
size_t byte_count(DLDataType dtype, std::span<const int64_t> shape) {
  size_t bytes = (dtype.bits + 7U) / 8;
  for (const int64_t size : shape) bytes *= static_cast<size_t>(size);
  return bytes;
}

/// Whether only the Context can hold this output, so that it is copied after the run.
bool is_copied(const IngotTensorInfo& output) {
  return output.data_dependent != 0 || output.dtype.code == INGOT_DL_STRING;
}

Ref tuple_of(std::span<const int64_t> sizes) {
  Ref tuple(PyTuple_New(std::ssize(sizes)));
  for (Py_ssize_t axis = 0; tuple && axis < std::ssize(sizes); ++axis) {
    PyObject* size = PyLong_FromLongLong(sizes[axis]);
    if (size == nullptr || PyTuple_SetItem(tuple.get(), axis, size) != 0) return nullptr;
  }
  return tuple;
}

bool has_turn(Turns::Outcome outcome) {
  switch (outcome) {
    case Turns::Outcome::taken: return true;
    case Turns::Outcome::interrupted: break;
    case Turns::Outcome::reentered:
      return refuse("this thread is in the middle of a call to the same Context");
    case Turns::Outcome::abandoned:
      return refuse(
          "another thread was using the Context when this process forked or began to exit; make a new one");
  }
  return false;
}

}  // namespace

/// The positions of the outputs to return: a set that keeps its order.
class Runner::Selection {
 public:
  [[nodiscard]] bool allocate(size_t port_count) {
    return order_.allocate(port_count) && has_.allocate(port_count);
  }

  void add(size_t position) {
    if (!std::exchange(has_[position], true)) order_[count_++] = position;
  }

  [[nodiscard]] bool contains(size_t position) const { return has_[position]; }
  [[nodiscard]] std::span<const size_t> positions() const { return {order_.data(), count_}; }

 private:
  FixedArray<size_t> order_;
  FixedArray<bool> has_;
  size_t count_ = 0;
};

bool Runner::open(PyObject* handle, PyObject* inputs, PyObject* outputs, DLDevice device, bool keeps_spares) {
  handle_ = share(handle);
  device_ = device;
  keeps_spares_ = keeps_spares;
  const Ref address(PyObject_GetAttrString(handle, "value"));
  return address && to_address(address.get(), &context_) != 0 && inputs_.read(inputs) &&
         outputs_.read(outputs) && pools_.allocate(outputs_.size()) &&
         last_sizes_.allocate(outputs_.axis_count()) && is_steady_.allocate(outputs_.size());
}

bool Runner::close() {
  const Turns::Outcome outcome = turns_->take();
  if (outcome == Turns::Outcome::abandoned) return true;  // halfway through a run, it cannot be freed
  if (!has_turn(outcome)) return false;
  release_spares();
  handle_.reset();
  end_turn();
  return true;
}

bool Runner::begin_turn() {
  if (!has_turn(turns_->take())) return false;
  if (handle_) return true;
  end_turn();
  return refuse("the Context is closed");
}

Ref Runner::run(PyObject* values, PyObject* names, PyObject* out, PyObject* stream, IngotRunOptions options) {
  Arguments inputs(inputs_);
  Arguments outputs(outputs_);
  Selection wanted;
  if (!inputs.read_inputs(values, stream) || !outputs.read_outputs(out, stream) ||
      !select(names, outputs, wanted) || !begin_turn()) {
    return nullptr;
  }
  options.shapes_are_guesses = out == Py_None && device_.device_type == kDLCPU ? 1 : 0;
  Ref results = execute(inputs, outputs, wanted, options) ? collect(outputs, wanted) : nullptr;
  end_turn();
  return results;
}

bool Runner::select(PyObject* names, const Arguments& outputs, Selection& wanted) const {
  if (!wanted.allocate(outputs_.size())) return false;
  if (names == Py_None) {
    for (size_t position = 0; position < outputs_.size(); ++position) {
      if (outputs_[position].info->bound_to == nullptr && !select(position, outputs, wanted)) return false;
    }
    return true;
  }
  if (PyUnicode_Check(names)) {
    PyErr_SetString(PyExc_TypeError, "expected the outputs as a list of names, given str");
    return false;
  }
  const Ref iterator(PyObject_GetIter(names));
  if (!iterator) return false;
  while (const Ref name{PyIter_Next(iterator.get())}) {
    const std::optional<size_t> position = outputs_.find(name.get());
    if (!position || !select(*position, outputs, wanted)) return false;
  }
  return PyErr_Occurred() == nullptr;
}

bool Runner::select(size_t position, const Arguments& outputs, Selection& wanted) const {
  if (outputs.owner(position) != nullptr) return true;
  const Port& port = outputs_[position];
  if (port.info->bound_to != nullptr || (!port.dtype && !is_copied(*port.info))) {
    outputs_.ask("refuse_to_return", "(O)", port.name.get());
    return false;
  }
  wanted.add(position);
  return true;
}

bool Runner::execute(const Arguments& inputs, Arguments& outputs, const Selection& wanted,
                     IngotRunOptions options) {
  if (!allocate_outputs(inputs, outputs, wanted) || !add_interrupts(options.cancellation)) return false;
  if (options.shapes_are_guesses != 0 && !guess_outputs(outputs, wanted)) return false;
  return check(without_gil([&] {
    return package.run(context_, inputs.tensors(), inputs.size(), outputs.tensors(), outputs.size(),
                       &options);
  }));
}

bool Runner::allocate_outputs(const Arguments& inputs, Arguments& outputs, const Selection& wanted) {
  FixedArray<DLTensor> inferred;
  for (size_t position = 0; position < outputs_.size(); ++position) {
    const Port& port = outputs_[position];
    if (!wanted.contains(position)) {
      // What nobody reads stays where it is computed.
      if (outputs.owner(position) == nullptr) outputs.tensors()[position].device = device_;
    } else if (!is_copied(*port.info)) {
      if (!port.has_fixed_shape && inferred.size() == 0 && !infer(inputs, inferred)) return false;
      Ref array = new_array(position, port.has_fixed_shape ? port.shape() : shape_of(inferred[position]));
      if (!array) return false;
      outputs.put_array(position, std::move(array));
    }
  }
  return true;
}

/// A right guess spares the copy.
bool Runner::guess_outputs(Arguments& outputs, const Selection& wanted) {
  for (const size_t position : wanted.positions()) {
    if (!is_steady_[position]) continue;
    const Port& port = outputs_[position];
    Ref array = new_array(position, {&last_sizes_[port.first_axis], port.shape().size()});
    if (!array) return false;
    outputs.put_array(position, std::move(array));
  }
  return true;
}

void Runner::note_shape(size_t position, const DLTensor& tensor) {
  const Port& port = outputs_[position];
  if (!port.dtype || port.info->rank_varies != 0) return;
  const std::span last(last_sizes_.data() + port.first_axis, port.shape().size());
  is_steady_[position] =
      std::ranges::equal(shape_of(tensor), last) && byte_count(tensor.dtype, last) >= ArrayPool::least_bytes;
  std::ranges::copy(shape_of(tensor), last.begin());
}

bool Runner::infer(const Arguments& inputs, FixedArray<DLTensor>& outputs) {
  if (!outputs.allocate(outputs_.size())) return false;
  return check(
      package.infer_shapes(context_, inputs.tensors(), inputs.size(), outputs.data(), outputs.size()));
}

Ref Runner::collect(const Arguments& outputs, const Selection& wanted) {
  Ref results(PyDict_New());
  if (!results) return nullptr;
  for (const size_t position : wanted.positions()) {
    const DLTensor& tensor = outputs.tensors()[position];
    Ref value(Py_XNewRef(outputs.owner(position)));
    if (!value || tensor.data != numpy::Array::of(value).data) value = copy_output(position, tensor);
    if (!value || PyDict_SetItem(results.get(), outputs_[position].name.get(), value.get()) != 0)
      return nullptr;
  }
  return results;
}

Ref Runner::copy_output(size_t position, const DLTensor& tensor) {
  const bool is_empty_optional = tensor.dtype.bits == 0;
  if (is_empty_optional) return share(Py_None);
  if (tensor.dtype.code == INGOT_DL_STRING) return copy_strings(tensor);
  if (!outputs_[position].dtype)
    return outputs_.ask("copy", "(K)", reinterpret_cast<unsigned long long>(&tensor));
  note_shape(position, tensor);
  Ref array = new_array(position, shape_of(tensor));
  const size_t bytes = byte_count(tensor.dtype, shape_of(tensor));
  if (!array || bytes == 0) return array;
  const auto copy = [&] { return std::memcpy(numpy::Array::of(array).data, tensor.data, bytes); };
  constexpr size_t long_copy_bytes = size_t{1} << 20;
  if (bytes < long_copy_bytes) {
    copy();
  } else {
    without_gil(copy);
  }
  return array;
}

Ref Runner::new_array(size_t position, std::span<const int64_t> shape) {
  const Port& port = outputs_[position];
  const bool is_pooled = keeps_spares_ && byte_count(port.info->dtype, shape) >= ArrayPool::least_bytes;
  return is_pooled ? pools_[position].new_array(port.dtype.get(), shape)
                   : numpy::new_array(port.dtype.get(), shape);
}

Ref Runner::infer_shapes(PyObject* values) {
  Arguments inputs(inputs_);
  const Ref no_stream(PyLong_FromLong(0));
  if (!no_stream || !inputs.read_inputs(values, no_stream.get()) || !begin_turn()) return nullptr;
  FixedArray<DLTensor> outputs;
  Ref shapes(infer(inputs, outputs) ? PyDict_New() : nullptr);
  for (size_t position = 0; shapes && position < outputs.size(); ++position) {
    const Port& port = outputs_[position];
    if (port.info->is_sequence != 0) continue;
    const Ref shape = tuple_of(shape_of(outputs[position]));
    if (!shape || PyDict_SetItem(shapes.get(), port.name.get(), shape.get()) != 0) shapes.reset();
  }
  end_turn();
  return shapes;
}

size_t Runner::spare_bytes() const {
  size_t bytes = 0;
  for (const ArrayPool& pool : pools_) bytes += pool.spare_bytes();
  return bytes;
}

void Runner::release_spares() {
  for (ArrayPool& pool : pools_) pool.release();
}

}  // namespace ingot::python
