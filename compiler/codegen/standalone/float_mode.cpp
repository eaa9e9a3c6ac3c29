// Makes results independent of the caller's floating-point settings, as runtime/os/float_mode.hpp does.
#include <llvm/IR/InlineAsm.h>

#include <string>
#include <vector>

#include "compiler/codegen/standalone/parts.hpp"

namespace ingot {
namespace {

/// A register that holds modes, flags of exceptions, or both.
struct FloatRegister {
  const char* read;
  const char* write;
  int bytes;
  uint64_t flags;
  uint64_t ieee;  ///< the modes that kernels need
  bool goes_through_memory = false;
};

std::vector<FloatRegister> float_registers(const Target& target) {
  if (target.arch == "x86_64") return {{"stmxcsr ($0)", "ldmxcsr ($0)", 4, 0x3f, 0x1f80, true}};
  if (target.arch == "aarch64")
    return {{"mrs $0, fpcr", "msr fpcr, $0", 8, 0, 0}, {"mrs $0, fpsr", "msr fpsr, $0", 8, UINT64_MAX, 0}};
  if (target.has("vfp4d16sp")) return {{"vmrs $0, fpscr", "vmsr fpscr, $0", 4, 0xf000009f, 0}};
  return {};
}

void apply(Procedure& p, const char* instruction, llvm::Type* type, Word operand) {
  auto* signature = llvm::FunctionType::get(p.builder().getVoidTy(), {type}, false);
  p.call({signature, llvm::InlineAsm::get(signature, instruction, "r,~{memory}", true)}, {operand});
}

Word read(Procedure& p, const FloatRegister& source) {
  if (source.goes_through_memory) {
    const Place value = p.array(1, source.bytes);
    apply(p, source.read, p.builder().getPtrTy(), value.address());
    return value;
  }
  auto* signature = llvm::FunctionType::get(p.builder().getIntNTy(8 * source.bytes), false);
  return p.call({signature, llvm::InlineAsm::get(signature, source.read, "=r,~{memory}", true)}, {});
}

void write(Procedure& p, const FloatRegister& destination, Word value) {
  if (destination.goes_through_memory)
    return apply(p, destination.write, p.builder().getPtrTy(),
                 (p.array(1, destination.bytes) = value).address());
  apply(p, destination.write, p.builder().getIntNTy(8 * destination.bytes), value);
}

}  // namespace

void in_ieee_mode(Procedure& p, const Target& target, Procedure::Body body) {
  const std::vector<FloatRegister> registers = float_registers(target);
  std::vector<Word> saved;
  for (const FloatRegister& one : registers)
    p.if_(differs(saved.emplace_back(read(p, one)) & ~one.flags, one.ieee), [&] { write(p, one, one.ieee); });
  body();
  for (size_t i = 0; i < registers.size(); ++i)
    p.if_(differs(read(p, registers[i]), saved[i]), [&] { write(p, registers[i], saved[i]); });
}

}  // namespace ingot
