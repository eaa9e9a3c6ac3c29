// The state of one run of a standalone model: an array of words on its caller's stack.
#pragma once

#include <cstdint>
#include <vector>

#include "compiler/codegen/standalone/procedure.hpp"
#include "compiler/ir/plan/module.hpp"

namespace ingot {

enum class Field : uint8_t {
  // From the caller
  threads,
  thread_count,
  arena,
  arena_bytes,
  seed,
  // Set as the run begins
  shares,
  scratch,
  scratch_stride,
  random_state,
  last_forward_kernel,
  // Of the call that is running, and next to its arguments, since other threads read them all
  status,
  kernel,
  tasks,
  uses_scratch,
  is_backwards,
  width,
  end,
};

/// Where the arrays that follow the fields start. Every plan of a fleet fits it.
struct FrameLayout {
  FrameLayout(const Module& module, size_t entry);

  size_t size_arguments = static_cast<size_t>(Field::end);
  size_t buffer_arguments = 0;
  size_t free_sizes = 0;
  size_t ports = 0;
  size_t capacities = 0;
  size_t shapes = 0;
  size_t ranks = 0;
  size_t draw_counts = 0;
  size_t registers = 0;
  size_t end = 0;
};

class Frame {
 public:
  Frame(Procedure& procedure, const FrameLayout& layout, Word address)
      : procedure_(procedure), layout_(layout), words_(procedure.at(address, 8)) {}

  [[nodiscard]] Word address() const { return words_.address(); }
  Place operator[](Field field) const { return words_[static_cast<size_t>(field)]; }

  /// The arrays that a kernel takes.
  [[nodiscard]] Place size_arguments() const { return words_[layout_.size_arguments]; }
  [[nodiscard]] Place buffer_arguments() const {
    return procedure_.at(words_[layout_.buffer_arguments].address(), procedure_.pointer_bytes());
  }

  [[nodiscard]] Place free_sizes() const { return words_[layout_.free_sizes]; }
  /// The caller's pointers: those of the inputs, and then of the outputs.
  [[nodiscard]] Place ports() const { return words_[layout_.ports]; }
  /// For each output, where it has such a parameter.
  [[nodiscard]] Place capacities() const { return words_[layout_.capacities]; }
  [[nodiscard]] Place shapes() const { return words_[layout_.shapes]; }
  [[nodiscard]] Place ranks() const { return words_[layout_.ranks]; }

  [[nodiscard]] Place draw_counts() const { return words_[layout_.draw_counts]; }
  /// Those that are not constants.
  [[nodiscard]] Place registers() const { return words_[layout_.registers]; }

 private:
  Procedure& procedure_;
  const FrameLayout& layout_;
  Place words_;
};

/// That of IngotKernel.
inline llvm::FunctionType* kernel_type(llvm::IRBuilder<>& builder) {
  llvm::Type* pointer = builder.getPtrTy();
  llvm::Type* number = builder.getInt64Ty();
  return llvm::FunctionType::get(builder.getInt32Ty(), {pointer, pointer, number, number, pointer}, false);
}

/// The most bytes that a tensor or an arena may have.
inline int64_t largest_object(const Procedure& p) {
  return p.pointer_bytes() == 4 ? INT32_MAX : largest_size;
}

inline Word code_of(Standalone::Status status) { return static_cast<int>(status); }

}  // namespace ingot
