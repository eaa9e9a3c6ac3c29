#include "compiler/frontends/onnx/operators/heap.hpp"

namespace ingot {

Heap::Heap(Code& code, Expr count, Precedes precedes, const std::function<Expr(Expr)>& admits)
    : code_(&code),
      precedes_(std::move(precedes)),
      items_(code.buffer("heap", DType::index, max(count, 1), Scope::scratch)),
      size_(code.let("size", 0)) {
  code.loop("item", count, [&](Expr item) {
    code.branch(admits ? admits(item) : true, [&] {
      code.store(items_[size_], item);
      code.assign(size_, size_ + 1);
    });
  });
  const Expr parents = code.let("parents", size_ / 2);
  code.loop("i", parents, [&](Expr i) { sink(items_[parents - 1 - i], parents - 1 - i); });
}

Expr Heap::pop() {
  const Expr first = code_->let("first", items_[0]);
  code_->assign(size_, size_ - 1);
  sink(items_[size_], 0);
  return first;
}

void Heap::sink(Expr item, Expr start) {
  Code& code = *code_;
  item = code.let("item", item);
  const Expr hole = code.let("hole", start);
  const Expr is_sinking = code.let("sinking", true);
  const Expr left = 2 * hole + 1;
  const Expr right = min(left + 1, size_ - 1);
  code.repeat(is_sinking && left < size_, [&] {
    const Expr child = code.let("child", select(precedes_(items_[right], items_[left]), right, left));
    code.assign(is_sinking, precedes_(items_[child], item));
    code.branch(is_sinking, [&] {
      code.store(items_[hole], items_[child]);
      code.assign(hole, child);
    });
  });
  code.store(items_[hole], item);
}

}  // namespace ingot
