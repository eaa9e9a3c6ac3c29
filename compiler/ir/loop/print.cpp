#include "compiler/ir/loop/print.hpp"

#include <fmt/core.h>

#include "compiler/ir/expr/print.hpp"

namespace ingot {
namespace {

std::string heading(const Stmt& stmt) {
  const Expr target = stmt.target;
  switch (stmt.kind) {
    case Stmt::Kind::let:
      if (target.is(Op::counter)) {
        return fmt::format("let {} in {} = {}", to_text(target), to_text(target[0]), to_text(stmt.value));
      }
      return fmt::format("let {}: {} = {}", to_text(target), type_text(target.dtype(), target->lanes),
                         to_text(stmt.value));
    case Stmt::Kind::assign:
    case Stmt::Kind::store: return fmt::format("{} = {}", to_text(target), to_text(stmt.value));
    case Stmt::Kind::prefetch: return "prefetch " + to_text(target);
    case Stmt::Kind::barrier: return "barrier";
    case Stmt::Kind::await: return "await " + to_text(stmt.value);
    case Stmt::Kind::follow: return "follow";
    case Stmt::Kind::async: return "async";
    case Stmt::Kind::loop: return fmt::format("for {} in {}", to_text(target), to_text(target[0]));
    case Stmt::Kind::repeat: return "while " + to_text(stmt.value);
    case Stmt::Kind::branch: return "if " + to_text(stmt.value);
  }
  return {};
}

void print_block(const Block& block, const std::string& indent, std::string& text) {
  for (const Stmt& stmt : block) {
    text += indent + heading(stmt);
    if (stmt.kind >= Stmt::Kind::loop) {
      text += " {\n";
      print_block(stmt.body, indent + "  ", text);
      if (!stmt.otherwise.empty()) text += indent + "} else {\n";
      print_block(stmt.otherwise, indent + "  ", text);
      text += indent + "}";
    }
    text += '\n';
  }
}

}  // namespace

std::string to_text(const Kernel& kernel) {
  std::string text = fmt::format("kernel {} {{\n", name_text(kernel.name));
  for (const Expr size : kernel.sizes) {
    text += fmt::format("  {}size {}\n", size->bounds.low < 0 ? "signed " : "", to_text(size));
  }
  for (const Buffer& buffer : kernel.buffers) {
    text += fmt::format("  {} {}: {}[{}]\n", scope_names[static_cast<size_t>(buffer.scope)],
                        name_text(buffer.name), name_of(buffer.dtype), to_text(buffer.extent));
  }
  text += fmt::format("  parallel {} in {}", to_text(kernel.task), to_text(kernel.task_count()));
  if (kernel.is_on_gpu())
    text += fmt::format(" threads {} in {}", to_text(kernel.thread), kernel.thread_count());
  text += " {\n";
  print_block(kernel.body, "    ", text);
  return text + "  }\n}\n";
}

}  // namespace ingot
