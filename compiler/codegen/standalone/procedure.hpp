// Scalar code in LLVM IR, written as it would be in C. Numbers, truths and addresses are all 64-bit words.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

class Place;

/// Comparisons are signed, and give 0 or 1. Divisions and shifts are unsigned.
class Word {
 public:
  template <std::integral Number>
  Word(Number number) : number_(static_cast<uint64_t>(number)) {}
  /// Of an integer or a pointer.
  Word(llvm::IRBuilder<>& builder, llvm::Value* value);
  /// What is there now.
  Word(const Place& place);

  [[nodiscard]] std::optional<int64_t> as_constant() const;
  /// As an integer of any width, or as a pointer.
  llvm::Value* as(llvm::IRBuilder<>& builder, llvm::Type* type) const;

  /// `make(builder, a, b)`, of which one at least is not a plain number.
  static Word of_pair(Word a, Word b,
                      llvm::function_ref<llvm::Value*(llvm::IRBuilder<>&, llvm::Value*, llvm::Value*)> make);

 private:
  llvm::IRBuilder<>* builder_ = nullptr;  ///< null for a plain number
  llvm::Value* value_ = nullptr;
  uint64_t number_ = 0;
};

Word operator+(Word a, Word b);
Word operator-(Word a, Word b);
Word operator*(Word a, Word b);
Word operator/(Word a, Word b);
Word operator%(Word a, Word b);
Word operator&(Word a, Word b);
Word operator|(Word a, Word b);
Word operator^(Word a, Word b);
Word operator<<(Word a, Word b);
Word operator>>(Word a, Word b);
Word operator<(Word a, Word b);
Word operator<=(Word a, Word b);
Word equal(Word a, Word b);
Word differs(Word a, Word b);
Word min(Word a, Word b);
Word max(Word a, Word b);
/// Unsigned, so a negative number exceeds any limit.
Word exceeds(Word a, Word limit);
Word sum_overflows(Word a, Word b);
Word product_overflows(Word a, Word b);

/// An unsigned integer in memory, or the first of an array of them.
class Place {
 public:
  Place(llvm::IRBuilder<>& builder, llvm::Value* pointer, int bytes)
      : builder_(builder), pointer_(pointer), type_(builder.getIntNTy(8 * bytes)) {}
  Place(const Place&) = default;

  /// These store.
  const Place& operator=(Word value) const;
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): a load and a store
  const Place& operator=(const Place& other) const { return *this = Word(other); }

  Place operator[](Word index) const;
  [[nodiscard]] Word address() const { return {builder_, pointer_}; }

  /// For memory that threads share. None of them orders other accesses.
  [[nodiscard]] Word load_atomically() const;
  void store_atomically(Word value) const;
  /// Whether it held `expected`, and so now holds `value`.
  [[nodiscard]] Word compare_and_swap(Word expected, Word value) const;

 private:
  friend class Word;

  llvm::IRBuilder<>& builder_;
  llvm::Value* pointer_;
  llvm::IntegerType* type_;
};

/// A function that is being written.
class Procedure {
 public:
  using Body = llvm::function_ref<void()>;

  /// One that only this module calls. It takes and gives words.
  Procedure(llvm::Module& module, const std::string& name, size_t parameter_count);
  Procedure(llvm::Module& module, const std::string& name, llvm::FunctionType* type,
            llvm::GlobalValue::LinkageTypes linkage);

  /// Returns `result` at the end.
  llvm::Function* finish(Word result = 0);

  llvm::IRBuilder<>& builder() { return builder_; }
  llvm::Module& module() { return *function_->getParent(); }
  [[nodiscard]] int pointer_bytes() const;

  Word argument(size_t position) { return word(function_->getArg(position)); }
  Word word(llvm::Value* value) { return {builder_, value}; }
  Word constant(int64_t number) { return word(builder_.getInt64(number)); }
  Place at(Word address, int bytes);
  /// On the stack.
  Place array(size_t count, int bytes = 8);
  Place variable(Word initial);

  /// Gives 0 for a function with no result.
  Word call(llvm::FunctionCallee callee, const std::vector<Word>& arguments);
  Word call(llvm::FunctionType* type, Word address, const std::vector<Word>& arguments);
  void clear(Word address, Word bytes);
  void move(Word to, Word from, Word bytes);

  Word select(Word condition, Word if_true, Word if_false);
  void if_(Word condition, Body then, Body otherwise = {});
  void while_(llvm::function_ref<Word()> condition, Body body);
  void for_(Word first, Word end, llvm::function_ref<void(Word)> body);
  void return_if(Word condition, Word result);
  /// Returns it, unless it is 0.
  void pass_on(Word status) { return_if(status, status); }

 private:
  llvm::BasicBlock* new_block();
  llvm::Value* is_true(Word condition);
  void return_(Word result);

  llvm::IRBuilder<> builder_;
  llvm::Function* function_;
};

}  // namespace ingot
