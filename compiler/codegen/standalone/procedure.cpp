#include "compiler/codegen/standalone/procedure.hpp"

#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

#include <array>
#include <utility>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using Builder = llvm::IRBuilder<>;
using llvm::Instruction;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;

Word binary(Instruction::BinaryOps op, Word a, Word b) {
  return Word::of_pair(a, b,
                       [&](Builder& builder, Value* x, Value* y) { return builder.CreateBinOp(op, x, y); });
}

Word binary(intrinsic::ID op, Word a, Word b) {
  return Word::of_pair(a, b, [&](Builder& builder, Value* x, Value* y) {
    Value* result = builder.CreateBinaryIntrinsic(op, x, y);
    return result->getType()->isStructTy() ? builder.CreateExtractValue(result, 1) : result;
  });
}

Word compare(llvm::CmpInst::Predicate op, Word a, Word b) {
  return Word::of_pair(a, b,
                       [&](Builder& builder, Value* x, Value* y) { return builder.CreateICmp(op, x, y); });
}

llvm::FunctionType* type_of_words(llvm::LLVMContext& context, size_t count) {
  llvm::Type* word = llvm::Type::getInt64Ty(context);
  return llvm::FunctionType::get(word, std::vector(count, word), false);
}

}  // namespace

Word::Word(Builder& builder, Value* value)
    : builder_(&builder),
      value_(value->getType()->isPointerTy() ? builder.CreatePtrToInt(value, builder.getInt64Ty())
                                             : builder.CreateZExt(value, builder.getInt64Ty())) {}

Word::Word(const Place& place)
    : Word(place.builder_, place.builder_.CreateLoad(place.type_, place.pointer_)) {}

std::optional<int64_t> Word::as_constant() const {
  if (builder_ == nullptr) return number_;
  const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(value_);
  return constant != nullptr ? std::optional(constant->getSExtValue()) : std::nullopt;
}

Value* Word::as(Builder& builder, llvm::Type* type) const {
  invariant(builder_ == nullptr || builder_ == &builder, "a word has left its procedure");
  Value* word = builder_ != nullptr ? value_ : builder.getInt64(number_);
  return type->isPointerTy() ? builder.CreateIntToPtr(word, type) : builder.CreateTrunc(word, type);
}

Word Word::of_pair(Word a, Word b, llvm::function_ref<Value*(Builder&, Value*, Value*)> make) {
  Builder* builder = a.builder_ != nullptr ? a.builder_ : b.builder_;
  invariant(builder != nullptr, "two plain numbers have met");
  return {*builder,
          make(*builder, a.as(*builder, builder->getInt64Ty()), b.as(*builder, builder->getInt64Ty()))};
}

Word operator+(Word a, Word b) { return binary(Instruction::Add, a, b); }
Word operator-(Word a, Word b) { return binary(Instruction::Sub, a, b); }
Word operator*(Word a, Word b) { return binary(Instruction::Mul, a, b); }
Word operator/(Word a, Word b) { return binary(Instruction::UDiv, a, b); }
Word operator%(Word a, Word b) { return binary(Instruction::URem, a, b); }
Word operator&(Word a, Word b) { return binary(Instruction::And, a, b); }
Word operator|(Word a, Word b) { return binary(Instruction::Or, a, b); }
Word operator^(Word a, Word b) { return binary(Instruction::Xor, a, b); }
Word operator<<(Word a, Word b) { return binary(Instruction::Shl, a, b); }
Word operator>>(Word a, Word b) { return binary(Instruction::LShr, a, b); }
Word operator<(Word a, Word b) { return compare(llvm::CmpInst::ICMP_SLT, a, b); }
Word operator<=(Word a, Word b) { return compare(llvm::CmpInst::ICMP_SLE, a, b); }
Word equal(Word a, Word b) { return compare(llvm::CmpInst::ICMP_EQ, a, b); }
Word differs(Word a, Word b) { return compare(llvm::CmpInst::ICMP_NE, a, b); }
Word min(Word a, Word b) { return binary(intrinsic::smin, a, b); }
Word max(Word a, Word b) { return binary(intrinsic::smax, a, b); }
Word exceeds(Word a, Word limit) { return compare(llvm::CmpInst::ICMP_UGT, a, limit); }
Word sum_overflows(Word a, Word b) { return binary(intrinsic::sadd_with_overflow, a, b); }

Word product_overflows(Word a, Word b) {
  return Word::of_pair(a, b, [](Builder& builder, Value* x, Value* y) {
    if (!llvm::Triple(builder.GetInsertBlock()->getModule()->getTargetTriple()).isWasm())
      return builder.CreateExtractValue(builder.CreateBinaryIntrinsic(intrinsic::smul_with_overflow, x, y),
                                        1);
    // There the intrinsic calls a library for a product of 128 bits.
    const auto magnitude = [&](Value* number) {
      return builder.CreateBinaryIntrinsic(intrinsic::abs, number, builder.getFalse());
    };
    Value* divisor = builder.CreateBinaryIntrinsic(intrinsic::umax, magnitude(y), builder.getInt64(1));
    return builder.CreateICmpUGT(magnitude(x), builder.CreateUDiv(builder.getInt64(INT64_MAX), divisor));
  });
}

const Place& Place::operator=(Word value) const {
  builder_.CreateStore(value.as(builder_, type_), pointer_);
  return *this;
}

Place Place::operator[](Word index) const {
  return {builder_, builder_.CreateGEP(type_, pointer_, index.as(builder_, builder_.getInt64Ty())),
          static_cast<int>(type_->getBitWidth() / 8)};
}

Word Place::load_atomically() const {
  llvm::LoadInst* load = builder_.CreateLoad(type_, pointer_);
  load->setAtomic(relaxed);
  return {builder_, load};
}

void Place::store_atomically(Word value) const {
  builder_.CreateStore(value.as(builder_, type_), pointer_)->setAtomic(relaxed);
}

Word Place::compare_and_swap(Word expected, Word value) const {
  Value* before = expected.as(builder_, type_);
  Value* outcome =
      builder_.CreateAtomicCmpXchg(pointer_, before, value.as(builder_, type_), {}, relaxed, relaxed);
  return {builder_, builder_.CreateExtractValue(outcome, 1)};
}

Procedure::Procedure(llvm::Module& module, const std::string& name, size_t parameter_count)
    : Procedure(module, name, type_of_words(module.getContext(), parameter_count),
                llvm::GlobalValue::InternalLinkage) {}

Procedure::Procedure(llvm::Module& module, const std::string& name, llvm::FunctionType* type,
                     llvm::GlobalValue::LinkageTypes linkage)
    : builder_(module.getContext()), function_(llvm::Function::Create(type, linkage, name, module)) {
  function_->setDoesNotThrow();
  builder_.SetInsertPoint(new_block());
}

llvm::Function* Procedure::finish(Word result) {
  return_(result);
  return function_;
}

int Procedure::pointer_bytes() const { return static_cast<int>(function_->getDataLayout().getPointerSize()); }

Place Procedure::at(Word address, int bytes) {
  return {builder_, address.as(builder_, builder_.getPtrTy()), bytes};
}

Place Procedure::array(size_t count, int bytes) {
  llvm::BasicBlock& entry = function_->getEntryBlock();
  llvm::Type* element = builder_.getIntNTy(8 * bytes);
  return {builder_, Builder(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(element, count)), bytes};
}

Place Procedure::variable(Word initial) { return array(1) = initial; }

Word Procedure::call(llvm::FunctionCallee callee, const std::vector<Word>& arguments) {
  std::vector<Value*> values;
  for (llvm::Type* type : callee.getFunctionType()->params())
    values.push_back(arguments.at(values.size()).as(builder_, type));
  Value* result = builder_.CreateCall(callee, values);
  return word(result->getType()->isVoidTy() ? builder_.getInt64(0) : result);
}

Word Procedure::call(llvm::FunctionType* type, Word address, const std::vector<Word>& arguments) {
  return call({type, address.as(builder_, builder_.getPtrTy())}, arguments);
}

void Procedure::clear(Word address, Word bytes) {
  Value* to = address.as(builder_, builder_.getPtrTy());
  builder_.CreateMemSet(to, builder_.getInt8(0), bytes.as(builder_, builder_.getIntNTy(8 * pointer_bytes())),
                        llvm::Align(4));
}

void Procedure::move(Word to, Word from, Word bytes) {
  Value* destination = to.as(builder_, builder_.getPtrTy());
  Value* source = from.as(builder_, builder_.getPtrTy());
  builder_.CreateMemMove(destination, {}, source, {},
                         bytes.as(builder_, builder_.getIntNTy(8 * pointer_bytes())));
}

Word Procedure::select(Word condition, Word if_true, Word if_false) {
  llvm::Type* type = builder_.getInt64Ty();
  return word(
      builder_.CreateSelect(is_true(condition), if_true.as(builder_, type), if_false.as(builder_, type)));
}

void Procedure::if_(Word condition, Body then, Body otherwise) {
  const std::array sides{std::pair(new_block(), then), std::pair(new_block(), otherwise)};
  llvm::BasicBlock* after = new_block();
  builder_.CreateCondBr(is_true(condition), sides[0].first, sides[1].first);
  for (const auto& [block, body] : sides) {
    builder_.SetInsertPoint(block);
    if (body) body();
    builder_.CreateBr(after);
  }
  builder_.SetInsertPoint(after);
}

void Procedure::while_(llvm::function_ref<Word()> condition, Body body) {
  llvm::BasicBlock* test = new_block();
  builder_.CreateBr(test);
  builder_.SetInsertPoint(test);
  if_(condition(), [&] {
    body();
    builder_.CreateBr(test);
    builder_.SetInsertPoint(new_block());
  });
}

void Procedure::for_(Word first, Word end, llvm::function_ref<void(Word)> body) {
  const Place counter = variable(first);
  while_([&] { return counter < end; },
         [&] {
           body(counter);
           counter = counter + 1;
         });
}

void Procedure::return_if(Word condition, Word result) {
  llvm::BasicBlock* leaving = new_block();
  llvm::BasicBlock* staying = new_block();
  builder_.CreateCondBr(is_true(condition), leaving, staying);
  builder_.SetInsertPoint(leaving);
  return_(result);
  builder_.SetInsertPoint(staying);
}

llvm::BasicBlock* Procedure::new_block() {
  return llvm::BasicBlock::Create(builder_.getContext(), "", function_);
}

Value* Procedure::is_true(Word condition) {
  return builder_.CreateIsNotNull(condition.as(builder_, builder_.getInt64Ty()));
}

void Procedure::return_(Word result) {
  llvm::Type* type = function_->getReturnType();
  builder_.Insert(llvm::ReturnInst::Create(builder_.getContext(),
                                           type->isVoidTy() ? nullptr : result.as(builder_, type)));
}

}  // namespace ingot
