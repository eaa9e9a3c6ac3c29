#include "compiler/ir/loop/kernel.hpp"

#include <bit>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr int64_t cache_line = 64;

void append_key(std::string& key, uint64_t word) {
  key.append(reinterpret_cast<const char*>(&word), sizeof word);
}

void append_key(std::string& key, Expr expr) { append_key(key, std::bit_cast<uintptr_t>(expr)); }

}  // namespace

void Kernel::reject(Position where, std::string_view fault) const {
  if (source) source->fail(where.line == 0 ? position : where, fault);
  bug(fmt::format("in the kernel {}, {}", name, fault));
}

Exprs scratch_offsets(const Kernel& kernel) {
  Exprs offsets;
  Expr end = cache_line;  // the header
  bool is_needed = false;
  for (const Buffer& buffer : kernel.buffers) {
    offsets.push_back(buffer.scope == Scope::scratch ? end : 0);
    if (buffer.scope == Scope::scratch) {
      end = end + round_up(buffer.extent * size_of(buffer.dtype), cache_line);
    }
    is_needed = is_needed || buffer.scope == Scope::scratch || buffer.scope == Scope::header;
  }
  offsets.push_back(is_needed ? end : 0);
  return offsets;
}

int64_t shared_bytes(const Kernel& kernel) {
  constexpr int64_t alignment = 16;
  int64_t bytes = 0;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.scope == Scope::shared)
      bytes += round_up(*buffer.extent.as_integer() * size_of(buffer.dtype), alignment);
  }
  return bytes;
}

Block rewritten(const Block& block, const std::function<Expr(Expr)>& rewrite) {
  Block result;
  for (const Stmt& old : block) {
    Stmt stmt{.kind = old.kind, .position = old.position};
    if (old.target.defined()) stmt.target = rewrite(old.target);
    if (old.value.defined()) stmt.value = rewrite(old.value);
    if (stmt.kind == Stmt::Kind::branch && stmt.value.is(Op::constant)) {
      const Block taken = rewritten(stmt.value == true ? old.body : old.otherwise, rewrite);
      result.insert(result.end(), taken.begin(), taken.end());
      continue;
    }
    const bool is_masked_out = stmt.target.defined() && stmt.target.is(Op::constant);
    if (is_masked_out || (stmt.kind == Stmt::Kind::loop && stmt.target[0]->bounds.high <= 0)) continue;
    stmt.body = rewritten(old.body, rewrite);
    stmt.otherwise = rewritten(old.otherwise, rewrite);
    result.push_back(std::move(stmt));
  }
  return result;
}

Kernel rewritten(Kernel kernel, const std::function<Expr(Expr)>& rewrite) {
  for (Buffer& buffer : kernel.buffers) buffer.extent = rewrite(buffer.extent);
  kernel.task = rewrite(kernel.task);
  kernel.body = rewritten(kernel.body, rewrite);
  return kernel;
}

void for_each_statement(const Block& block, const std::function<void(const Stmt&)>& visit) {
  for (const Stmt& stmt : block) {
    visit(stmt);
    for_each_statement(stmt.body, visit);
    for_each_statement(stmt.otherwise, visit);
  }
}

std::string identity_key(const Kernel& kernel) {
  std::string key;
  append_key(key, kernel.buffers.size());
  append_key(key, kernel.sizes.size());
  for (const Buffer& buffer : kernel.buffers) {
    append_key(key, buffer[buffer.extent]);
    append_key(key, static_cast<uint64_t>(buffer.scope));
  }
  for (const Expr size : kernel.sizes) append_key(key, size);
  append_key(key, kernel.task);
  append_key(key, kernel.thread);
  for_each_statement(kernel.body, [&](const Stmt& stmt) {
    append_key(key, static_cast<uint64_t>(stmt.kind) | stmt.body.size() << 8U | stmt.otherwise.size() << 36U);
    append_key(key, stmt.target);
    append_key(key, stmt.value);
  });
  return key;
}

}  // namespace ingot
