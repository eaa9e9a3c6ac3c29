// The table that holds every expression for the life of the process.
#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "compiler/ir/expr/bounds.hpp"
#include "compiler/ir/expr/expr.hpp"

namespace ingot {
namespace {

uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29U;
}

/// Follows from the structure alone, so that an order by hash is the same in every run.
uint64_t structural_hash(const ExprNode& node) {
  uint64_t hash = mix(mix(static_cast<uint64_t>(node.op) + 1, static_cast<uint64_t>(node.dtype)), node.lanes);
  hash = mix(hash, node.payload.integer);
  for (const char letter : node.name) hash = mix(hash, static_cast<unsigned char>(letter));
  for (const Expr operand : node.operands) hash = mix(hash, operand->hash);
  return hash;
}

void derive_fields(ExprNode& node) {
  node.ops = uint64_t{1} << static_cast<unsigned>(node.op);
  node.name_bits = is_named(node.op) ? uint64_t{1} << node.hash % 64 : 0;
  node.depth = 0;
  for (const Expr operand : node.operands) {
    node.ops |= operand->ops;
    node.name_bits |= operand->name_bits;
    node.depth = std::max(node.depth, operand->depth + 1);
  }
  node.bounds = bounds_of(node);
}

struct Hash {
  size_t operator()(const ExprNode& node) const noexcept { return node.hash; }
};

struct Same {
  bool operator()(const ExprNode& a, const ExprNode& b) const {
    return a.hash == b.hash && a.op == b.op && a.dtype == b.dtype && a.lanes == b.lanes &&
           a.payload.integer == b.payload.integer && a.name == b.name && a.operands == b.operands;
  }
};

}  // namespace

Expr intern(ExprNode node) {
  static std::mutex mutex;
  // Never destroyed: freeing millions of nodes would only delay the exit.
  static auto& table = *new std::unordered_set<ExprNode, Hash, Same>;

  node.hash = structural_hash(node);
  const std::lock_guard lock(mutex);
  auto found = table.find(node);
  if (found == table.end()) {
    derive_fields(node);
    found = table.insert(std::move(node)).first;
  }
  return Expr(&*found);
}

}  // namespace ingot
