#include "compiler/codegen/opencl/source.hpp"

#include <ingot/library.h>

#include <algorithm>
#include <unordered_set>

#include "compiler/codegen/opencl/expression_writer.hpp"
#include "compiler/codegen/opencl/operations.hpp"
#include "compiler/ir/expr/expansions.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace opencl {
namespace {

class KernelWriter : ExpressionWriter {
 public:
  explicit KernelWriter(const Kernel& kernel) : kernel_(kernel) {}

  std::string write() {
    listing_.line(
        fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1)))", kernel_.thread_count()));
    std::vector<std::string> parameters;
    std::vector<std::string> declarations;
    for (const Buffer& buffer : kernel_.buffers) declarations.push_back(declare_buffer(buffer, parameters));
    for (const Expr size : kernel_.sizes) parameters.push_back("long " + bind(size, DType::int64)[0].text);
    parameters.emplace_back("volatile __global int* status, int first_status");

    listing_.open(fmt::format("void {}(\n    {})", symbol(), join(parameters, ",\n    ")));
    for (const std::string& declaration : declarations) listing_.line(declaration);
    declare(kernel_.task, {{"get_group_id(0)", DType::uint64}});
    declare(kernel_.thread, {{"get_local_id(0)", DType::uint64}});
    write(kernel_.body);
    listing_.close();
    return listing_.text();
  }

 private:
  [[nodiscard]] std::string symbol() const {
    constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    invariant(kernel_.name.find_first_not_of(allowed) == std::string::npos,
              "a kernel's name must be an identifier");
    return INGOT_KERNEL_PREFIX + kernel_.name;
  }

  /// The declaration of the buffer's pointer or array. An argument also adds to `parameters`.
  std::string declare_buffer(const Buffer& buffer, std::vector<std::string>& parameters) {
    const std::string name = listing_.fresh_name(buffer.name);
    const std::string_view qualifiers = qualifiers_of(buffer.scope);
    const std::string type = fmt::format("{}{}", qualifiers, stored_type_name(buffer.dtype));
    pointers_[buffer.name] = {name, buffer.scope};
    if (buffer.is_argument()) {
      parameters.push_back(fmt::format("{0}uchar* restrict {1}_memory, ulong {1}_offset", qualifiers, name));
      return fmt::format("{0}* {1} = ({0}*)({1}_memory + {1}_offset);", type, name);
    }
    const std::string array =
        fmt::format("{} {}[{}]", type, name, std::max(buffer.extent->payload.integer, 1L));
    if (buffer.scope == Scope::local) return array + ";";
    return fmt::format("{} __attribute__((aligned({})));", array, INGOT_GPU_ALIGNMENT);
  }

  Lanes bind(Expr name, DType dtype) {
    Lanes variables;
    for (int lane = 0; lane < name->lanes; ++lane)
      variables.push_back({listing_.fresh_name(name->name), dtype});
    bindings_.emplace_back(name, variables);
    return variables;
  }

  void declare(Expr name, const Lanes& values) {
    const DType dtype = held_as(name);
    const Lanes variables = bind(name, dtype);
    for (int lane = 0; lane < name->lanes; ++lane) {
      listing_.line(fmt::format("{} {} = {};", type_name(dtype), variables[lane].text,
                                converted(values[lane], dtype).text));
    }
  }

  void write(const Block& block) {
    const size_t outer = bindings_.size();
    for (const Stmt& stmt : block) write(stmt);
    bindings_.resize(outer);
  }

  void write(const Stmt& stmt) {
    begin_statement(stmt);
    switch (stmt.kind) {
      case Stmt::Kind::let: return declare(stmt.target, evaluate(stmt.value, stmt.target->lanes));
      case Stmt::Kind::assign: return write_assignment(stmt.target, stmt.value);
      case Stmt::Kind::store: return store(stmt.target, stmt.value);
      case Stmt::Kind::prefetch:
      case Stmt::Kind::await:
      case Stmt::Kind::follow: return;
      case Stmt::Kind::async: return write_under("", stmt.body);
      case Stmt::Kind::barrier: return listing_.line("barrier(CLK_LOCAL_MEM_FENCE);");
      case Stmt::Kind::loop: return write_loop(stmt.target, stmt.body);
      case Stmt::Kind::repeat:
        listing_.open("for (;;)");
        listing_.line(fmt::format("if (!{}) break;", as_operand(evaluate(stmt.value))));
        write(stmt.body);
        return listing_.close();
      case Stmt::Kind::branch:
        write_under(fmt::format("if ({})", evaluate(stmt.value).text), stmt.body);
        if (!stmt.otherwise.empty()) write_under("else", stmt.otherwise);
    }
  }

  void write_under(std::string_view heading, const Block& block) {
    listing_.open(heading);
    write(block);
    listing_.close();
  }

  /// A lane's text names no other lane of the target, so they can be set in turn.
  void write_assignment(Expr target, Expr value) {
    const Lanes values = evaluate(value, target->lanes);
    const Lanes variables = evaluate(target, target->lanes);
    for (int lane = 0; lane < target->lanes; ++lane) {
      listing_.line(fmt::format("{} = {};", variables[lane].text, values[lane].text));
    }
  }

  /// The counter has its extent's type, since it ends by reaching it.
  void write_loop(Expr counter, const Block& body) {
    const Term extent = listing_.named(evaluate(counter[0]));
    const std::string index = bind(counter, extent.dtype)[0].text;
    write_under(
        fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", type_name(extent.dtype), index, extent.text),
        body);
    bindings_.pop_back();
  }

  const Kernel& kernel_;
};

bool uses(const Kernel& kernel, DType dtype) {
  bool found = std::ranges::find(kernel.buffers, dtype, &Buffer::dtype) != kernel.buffers.end();
  std::unordered_set<Expr> seen;
  const std::function<void(Expr)> search = [&](Expr expr) {
    if (found || !expr.defined() || !seen.insert(expr).second) return;
    found = expr.dtype() == dtype;
    std::ranges::for_each(expr->operands, std::cref(search));
  };
  for_each_statement(kernel.body, [&](const Stmt& stmt) {
    search(stmt.target);
    search(stmt.value);
  });
  return found;
}

}  // namespace
}  // namespace opencl

bool uses_float64(const Kernel& kernel) { return opencl::uses(kernel, DType::float64); }

std::string opencl_source(const std::vector<Kernel>& kernels) {
  const auto any_uses = [&](DType dtype) {
    return std::ranges::any_of(kernels, [&](const Kernel& kernel) { return opencl::uses(kernel, dtype); });
  };
  std::string source = "#pragma OPENCL FP_CONTRACT OFF\n";
  if (any_uses(DType::float64)) source += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
  source += opencl::multiply_add_macros;
  if (any_uses(DType::float16)) source += opencl::half_conversion_functions;

  Rewriter expand_bfloat16 = expanding_half_conversions(false);
  for (const Kernel& kernel : kernels) {
    const Kernel expanded = rewritten(kernel, std::ref(expand_bfloat16));
    source += "\n" + opencl::KernelWriter(expanded).write();
  }
  return source;
}

}  // namespace ingot
