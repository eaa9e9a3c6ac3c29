// A target for libFuzzer: any text, as a kernel file and as loop IR, is either taken or refused with an
// Error.
#include <cstddef>
#include <cstdint>

#include "compiler/frontends/kernel_file/kernel_files.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/graph/graph.hpp"
#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/plan/program.hpp"
#include "compiler/schedule/schedule.hpp"
#include "tests/fuzz/mutation.hpp"

namespace ingot {
namespace {

/// A node that fits the operator whose name comes next, with each free size at `size` if that is defined.
CustomNode made_up_node(Tokens tokens, Builder& graph, Expr size) {
  Graph trial;
  Builder trial_builder(trial);
  const Signature signature = parse_signature(tokens, trial_builder, nullptr);
  Rewriter fix =
      replacing(Op::size, [&](Expr free) { return size.defined() ? size : size_named("n" + free->name); });
  CustomNode node{.attributes = {signature.attributes.begin(), signature.attributes.end()}};
  for (const Signature::Tensor& input : signature.inputs) {
    node.inputs.push_back(graph.input(input.name.text, {input.type.dtype, fix(input.type.shape)}));
  }
  return node;
}

void schedule_operator(const KernelFiles& files, const Tokens& tokens, const Target& target, Expr size) try {
  Graph graph;
  Builder builder(graph);
  const CustomNode node = made_up_node(tokens, builder, size);
  for (const Value output : files.apply(tokens.peek().text, builder, node))
    graph.outputs.push_back({"y", output.id()});
  separate_outputs(graph, {});
  choose_layouts(graph);
  verify(graph);
  Obstacles unread;
  const Fusion fusion = fuse(graph, unread);
  Program program;
  for (const Group& group : fusion.groups) {
    if (auto call = schedule(graph, fusion, group, target, {})) program.add(std::move(*call));
  }
} catch (const Error&) {
  return;
}

void try_kernel_file(const std::string& text, const Target& target) try {
  KernelFiles files({target});
  files.add({"fuzz", text});
  Tokens tokens(std::make_shared<Source>(Source{"fuzz", text}));
  for (int depth = 0; tokens.peek().kind != Token::Kind::end;) {
    const Token& token = tokens.take();
    depth += token.is("{") ? 1 : token.is("}") ? -1 : 0;
    if (depth != 0 || !token.is("operator") || !files.defines(tokens.peek().text)) continue;
    for (const Expr size : {Expr(), Expr(12)}) schedule_operator(files, tokens, target, size);
  }
} catch (const Error&) {
  return;
}

void try_loop_ir(const std::string& text) try {
  for (const Kernel& kernel : parse_kernels(text)) to_text(kernel);
} catch (const Error&) {
  return;
}

}  // namespace
}  // namespace ingot

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (seed % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  char* text = reinterpret_cast<char*>(data);
  return ingot::mutated({text, size}, seed).copy(text, most);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  ingot::Target target{.lanes = 8};
  if (size % 2 == 1) target.gpu = ingot::Gpu{.compute_capability = 80};
  ingot::try_kernel_file(text, target);
  ingot::try_loop_ir(text);
  return 0;
}
// NOLINTEND(readability-identifier-naming)
