#include "compiler/emit/c_header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using Parameter = Standalone::Parameter;
using Role = Parameter::Role;

constexpr std::string_view opening = "/* Written by Ingot";
constexpr size_t line_width = 100;

constexpr std::string_view threads_type = R"(
#ifndef INGOT_THREADS_DEFINED
#define INGOT_THREADS_DEFINED
/* Your threads. parallel_for calls job(job_data, index) once for each index below `jobs`, which is at
 * most `count`. It may use any threads and any order, and returns when those calls have. */
typedef struct IngotThreads {
  size_t count;
  void (*parallel_for)(void* user_data, size_t jobs, void (*job)(void* job_data, size_t index),
                       void* job_data);
  void* user_data;
} IngotThreads;
#endif
)";

std::string upper_case(std::string text) {
  std::ranges::transform(text, text.begin(), [](char c) { return static_cast<char>(std::toupper(c)); });
  return text;
}

/// A string literal in ASCII, which is also safe within a comment: it has no trigraph, and no star.
std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const bool is_plain =
        c >= ' ' && c <= '~' && std::string_view("\"\\?*").find(c) == std::string_view::npos;
    result += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return result + '"';
}

/// `start`, the items with commas between them, and `end`. Further lines start with `indent`.
std::string wrapped(std::string start, const std::vector<std::string>& items, std::string_view end,
                    const std::string& indent) {
  size_t line_start = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    const std::string item = items[i] + (i + 1 < items.size() ? "," : "");
    if (i > 0 && start.size() - line_start + item.size() + 1 + end.size() > line_width) {
      line_start = start.size() + 1;
      start += indent;
    } else if (i > 0) {
      start += ' ';
    }
    start += item;
  }
  return start.append(end);
}

/// Types that C lacks are their bits, with a byte at least for each element.
std::string c_type(DLDataType type) {
  if (runtime::is_string(type)) return "const char*";
  if (type.code == INGOT_DL_BOOL) return "bool";
  if (type.code == kDLFloat && type.bits >= 32) return type.bits == 32 ? "float" : "double";
  return fmt::format("{}int{}_t", type.code == kDLInt && type.bits >= 8 ? "" : "u",
                     8 * runtime::element_bytes(type));
}

/// The macros and functions of one entry.
class EntryWriter {
 public:
  EntryWriter(const Module& module, size_t index) : module_(module), index_(index) {}

  std::string write() && {
    if (module_.entries.size() > 1)
      add("\n/* ---- The entry {} ---- */\n", literal(module_.entries[index_].name));
    for (const Parameter& parameter : entry_.run.parameters) {
      if (parameter.role == Role::input || parameter.role == Role::output) add_tensor(parameter);
    }
    add_run();
    add_arena_bytes();
    if (entry_.shapes) {
      add("\n/* Gives a status, and the shapes that outputs have for these sizes. Any pointer may be null. "
          "*/\n");
      declare("int", *entry_.shapes);
    }
    if (entry_.run_parallel) {
      add("{}\n/* The same results as {}, on your threads. Null means this thread alone. */\n",
          index_ == 0 ? threads_type : "", entry_.run.name);
      declare("int", *entry_.run_parallel);
    }
    return std::move(text_);
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
  }

  [[nodiscard]] const runtime::Port& port_of(const Parameter& parameter) const {
    return (parameter.role == Role::input ? plan_.inputs : plan_.outputs)[parameter.position];
  }

  /// A number, the name of a parameter, or a question mark.
  [[nodiscard]] std::string size_text(runtime::Size size) const {
    if (plan_.is_constant(size)) return plan_.text_of(size);
    const auto name = entry_.size_names.find(size);
    return name == entry_.size_names.end() ? "?" : name->second;
  }

  void add_tensor(const Parameter& parameter) {
    const runtime::Port& port = port_of(parameter);
    const std::string macro = prefix_ + upper_case(parameter.name);
    add("\n/* {} {}: {}[{}]", parameter.role == Role::input ? "Input" : "Output", literal(port.name),
        runtime::element_type_name(port.dtype),
        join(port.shape, ", ", [&](runtime::Size size) { return size_text(size); }));
    if (port.data_dependent) add(", which the data decides");
    if (port.rank) add(". Its rank varies, and a lower one has ones in front of its shape");
    add(" */\n#define {}_RANK {}\n", macro, port.shape.size());
    const auto number = [&](runtime::Size size) {
      return plan_.is_constant(size) ? plan_.text_of(size) : "-1";
    };
    if (!port.shape.empty()) add("#define {}_SHAPE {{{}}}\n", macro, join(port.shape, ", ", number));
    if (!has_free_shape(plan_, port)) {
      int64_t elements = 1;
      for (const runtime::Size size : port.shape) elements *= plan_.initial_registers[size];
      add("#define {}_ELEMENTS {}\n", macro, elements);
    }
    if (parameter.role == Role::output)
      add_keys(macro, module_.entries[index_].interface.outputs[parameter.position]);
  }

  /// Of a ZipMap.
  void add_keys(const std::string& macro, const runtime::Declaration& output) {
    std::vector<std::string> keys;
    for (const runtime::Declaration::Key& key : output.keys) {
      const auto* text = std::get_if<std::string>(&key);
      keys.push_back(text != nullptr ? literal(*text) : std::to_string(std::get<int64_t>(key)));
    }
    if (!keys.empty()) add("{}\n", wrapped("#define " + macro + "_KEYS {", keys, "}", " \\\n  "));
  }

  [[nodiscard]] bool run_takes(Role role) const {
    return std::ranges::count(entry_.run.parameters, role, &Parameter::role) > 0;
  }

  void add_run() {
    if (entry_.fixed_arena_bytes)
      add("\n#define {}ARENA_BYTES {} /* align it to 64 bytes */\n", prefix_, *entry_.fixed_arena_bytes);
    add("\n/* Runs the model on this thread, and gives 0 or a status. Tensors are dense and row-major. The "
        "arena\n"
        " * holds nothing between runs, and runs at the same time need one each.");
    if (run_takes(Role::output_capacity)) {
      add("\n * A capacity counts elements. With {}OUTPUT_TOO_SMALL, the shape says how many an output "
          "needs.",
          status_prefix_);
    }
    if (run_takes(Role::seed))
      add("\n * The model draws random numbers, and the same seed gives the same ones.");
    if (entry_.spelled_strings)
      add("\n * A string that it gives is a constant, or one of those that it took.");
    add(" */\n");
    declare("int", entry_.run);
  }

  void add_arena_bytes() {
    add("\n/* The size of an arena, which you align to 64 bytes, for up to so many threads. 0 for bad "
        "arguments.");
    if (std::ranges::any_of(entry_.layouts, &ArenaLayout::has_claimants)) {
      add("\n * Data decides the sizes of some inner tensors, and each may take `capacity` bytes. A run "
          "that\n"
          " * needs more gives {}ARENA_TOO_SMALL.",
          status_prefix_);
    }
    add(" */\n");
    declare("size_t", entry_.arena_bytes);
  }

  [[nodiscard]] std::string declaration(const Parameter& parameter) const {
    const std::string& name = parameter.name;
    switch (parameter.role) {
      case Role::threads: return "const IngotThreads* " + name;
      case Role::arena: return "void* " + name;
      case Role::seed: return "uint64_t " + name;
      case Role::size: return "int64_t " + name;
      case Role::output: return c_type(port_of(parameter).dtype) + "* " + name;
      case Role::output_shape: return fmt::format("int64_t {}[{}]", name, port_of(parameter).shape.size());
      case Role::output_rank: return "int64_t* " + name;
      case Role::input:
        if (runtime::is_string(port_of(parameter).dtype)) return "const char* const* " + name;
        return fmt::format("const {}* {}", c_type(port_of(parameter).dtype), name);
      default: return "size_t " + name;
    }
  }

  void declare(std::string_view result, const Standalone::Function& function) {
    std::vector<std::string> parameters;
    for (const Parameter& parameter : function.parameters) parameters.push_back(declaration(parameter));
    const std::string start = fmt::format("{} {}(", result, function.name);
    add("{}\n", wrapped(start, parameters, ");", "\n" + std::string(start.size(), ' ')));
  }

  const Module& module_;
  size_t index_;
  const Standalone::Entry& entry_ = module_.standalone->entries[index_];
  const runtime::EntryPlan& plan_ = module_.entries[index_].plans[0];
  const std::string prefix_ = upper_case(entry_.name) + "_";
  const std::string status_prefix_ = upper_case(module_.standalone->name) + "_";
  std::string text_;
};

std::string statuses_text(const Standalone& standalone) {
  std::string text = "\n/* A higher status means that a node has refused its inputs. */\nenum {\n";
  for (size_t status = 0; const auto& [name, message] : Standalone::status_texts) {
    const bool is_last = ++status == Standalone::status_texts.size();
    text += fmt::format("  {} = {}{} /* {} */\n", upper_case(fmt::format("{}_{}", standalone.name, name)),
                        status - 1, is_last ? "" : ",", message);
  }
  return text +
         fmt::format("}};\n\n/* The text of any status. It is a constant. */\nconst char* {}(int status);\n",
                     standalone.error_function);
}

}  // namespace

std::string c_header(const Module& module) {
  std::string text = fmt::format("{} for {} and {}. Link with the archive of the same name. */\n", opening,
                                 module.targets.front().triple,
                                 join(module.targets, ", ", [](const Target& target) { return target.cpu; }));
  text += fmt::format("#ifndef INGOT_MODEL_{0}_H\n#define INGOT_MODEL_{0}_H\n\n", module.standalone->name);
  text += "#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\n\n";
  text += "#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
  for (size_t index = 0; index < module.entries.size(); ++index) text += EntryWriter(module, index).write();
  return text + statuses_text(*module.standalone) + "\n#ifdef __cplusplus\n}\n#endif\n\n#endif\n";
}

bool is_c_header(std::string_view content) { return content.starts_with(opening); }

}  // namespace ingot
