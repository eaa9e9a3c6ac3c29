// Runs a Context on Python's values. _native.pyi has the signatures, and _context.py says what they mean.
#pragma once

#include <ingot/ingot.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "python/native/arguments.hpp"
#include "python/native/array_pool.hpp"
#include "python/native/object.hpp"
#include "python/native/ports.hpp"
#include "python/native/turns.hpp"

namespace ingot::python {

class Runner {
 public:
  [[nodiscard]] bool open(PyObject* handle, PyObject* inputs, PyObject* outputs, DLDevice device,
                          bool keeps_spares);
  /// For another entry of the same Context. `owner` is the object that holds `first`.
  void take_turns_with(PyObject* owner, Runner& first) {
    turns_owner_ = share(owner);
    turns_ = first.turns_;
  }
  [[nodiscard]] bool close();

  Ref run(PyObject* values, PyObject* names, PyObject* out, PyObject* stream, IngotRunOptions options);
  Ref infer_shapes(PyObject* values);

  /// Waits for the Context, and lends it until end_turn(). Fails if it is closed.
  [[nodiscard]] bool begin_turn();
  void end_turn() { turns_->give_back(); }
  [[nodiscard]] PyObject* handle() const { return handle_.get(); }

  [[nodiscard]] size_t spare_bytes() const;
  void release_spares();

 private:
  class Selection;

  [[nodiscard]] bool select(PyObject* names, const Arguments& outputs, Selection& wanted) const;
  [[nodiscard]] bool select(size_t position, const Arguments& outputs, Selection& wanted) const;

  // These need the turn.
  [[nodiscard]] bool execute(const Arguments& inputs, Arguments& outputs, const Selection& wanted,
                             IngotRunOptions options);
  [[nodiscard]] bool allocate_outputs(const Arguments& inputs, Arguments& outputs, const Selection& wanted);
  [[nodiscard]] bool guess_outputs(Arguments& outputs, const Selection& wanted);
  [[nodiscard]] bool infer(const Arguments& inputs, FixedArray<DLTensor>& outputs);
  Ref collect(const Arguments& outputs, const Selection& wanted);
  void note_shape(size_t position, const DLTensor& tensor);
  Ref copy_output(size_t position, const DLTensor& tensor);
  Ref new_array(size_t position, std::span<const int64_t> shape);

  Ref handle_;  // owns the Context; null when that is closed
  IngotContext* context_ = nullptr;
  DLDevice device_{};
  Ports inputs_;
  Ports outputs_;
  FixedArray<ArrayPool> pools_;     // for each output
  FixedArray<int64_t> last_sizes_;  // of the data-dependent outputs, by Port::first_axis
  FixedArray<bool> is_steady_;  // for each output: whether it is large, and had those sizes twice in a row
  bool keeps_spares_ = false;
  Turns own_turns_;
  Turns* turns_ = &own_turns_;
  Ref turns_owner_;
};

}  // namespace ingot::python
