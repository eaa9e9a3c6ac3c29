// The table that holds every expression for the life of the process.
#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>
#include <vector>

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

bool are_same(const ExprNode& a, const ExprNode& b) {
  return a.op == b.op && a.dtype == b.dtype && a.lanes == b.lanes && a.payload.integer == b.payload.integer &&
         a.name == b.name && a.operands == b.operands;
}

/// With open addressing and the hashes at hand, a search through millions of nodes misses the cache once.
class Table {
 public:
  const ExprNode* find_or_add(ExprNode node) {
    Slot* slot = &slots_[first_place(node.hash)];
    for (; slot->node != nullptr; slot = after(slot)) {
      if (slot->hash == node.hash && are_same(*slot->node, node)) return slot->node;
    }
    derive_fields(node);
    *slot = {node.hash, &nodes_.emplace_back(std::move(node))};
    if (2 * nodes_.size() > slots_.size()) grow();
    return &nodes_.back();
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    const ExprNode* node = nullptr;
  };

  [[nodiscard]] size_t first_place(uint64_t hash) const { return hash & (slots_.size() - 1); }
  Slot* after(Slot* slot) { return slot == &slots_.back() ? slots_.data() : slot + 1; }

  void grow() {
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (old.node == nullptr) continue;
      Slot* slot = &slots_[first_place(old.hash)];
      while (slot->node != nullptr) slot = after(slot);
      *slot = old;
    }
  }

  std::deque<ExprNode> nodes_;
  std::vector<Slot> slots_ = std::vector<Slot>(1 << 12);
};

}  // namespace

Expr intern(ExprNode node) {
  static std::mutex mutex;
  // Never destroyed: freeing millions of nodes would only delay the exit.
  static Table& table = *new Table;

  node.hash = structural_hash(node);
  const std::lock_guard lock(mutex);
  return Expr(table.find_or_add(std::move(node)));
}

}  // namespace ingot
