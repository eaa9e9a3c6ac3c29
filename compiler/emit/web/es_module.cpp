#include "compiler/emit/web/es_module.hpp"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/support/text.hpp"

// From ingot_embed.
extern "C" const char ingot_web_loader[];
extern "C" const uint64_t ingot_web_loader_bytes;

namespace ingot {
namespace {

using Role = Standalone::Parameter::Role;
using Status = Standalone::Status;

constexpr std::string_view opening = "// Written by Ingot";

bool is_alphanumeric_or(std::string_view others, uint32_t code) {
  const auto character = static_cast<char>(code);
  return code < 0x80 && (llvm::isAlnum(character) || others.find(character) != std::string_view::npos);
}

/// Takes the first character off `text`. A byte that is not UTF-8 gives a lone surrogate, as in Python, so
/// that different names stay different.
uint32_t take_character(std::string_view& text) {
  const auto* start = reinterpret_cast<const llvm::UTF8*>(text.data());
  const llvm::UTF8* next = start;
  llvm::UTF32 code = 0;
  const bool is_valid = llvm::convertUTF8Sequence(&next, start + text.size(), &code,
                                                  llvm::strictConversion) == llvm::conversionOK;
  text.remove_prefix(is_valid ? next - start : 1);
  return is_valid ? code : 0xdc00 + *start;
}

/// A string literal in ASCII, which is also safe within a comment or a <script>.
std::string literal(std::string_view text) {
  std::string result = "\"";
  while (!text.empty()) {
    const uint32_t code = take_character(text);
    result += is_alphanumeric_or(" _-+.,:;/()[]=#%?", code) ? std::string(1, static_cast<char>(code))
              : code <= 0xffff                              ? fmt::format("\\u{:04x}", code)
                                                            : fmt::format("\\u{{{:x}}}", code);
  }
  return result + '"';
}

std::string url_of(std::string_view file_name) {
  std::string url = "./";
  for (const unsigned char byte : file_name)
    url += is_alphanumeric_or("_-.", byte) ? std::string(1, static_cast<char>(byte))
                                           : fmt::format("%{:02X}", byte);
  return url;
}

/// Types that JavaScript lacks are their bits, with a byte at least for each element.
std::string array_class(DLDataType type) {
  if (runtime::is_string(type)) return "Array";
  if (type.code == kDLFloat && type.bits >= 32) return fmt::format("Float{}Array", type.bits);
  return fmt::format("{}{}{}Array", type.bits == 64 ? "Big" : "",
                     type.code == kDLInt && type.bits >= 8 ? "Int" : "Uint",
                     8 * runtime::element_bytes(type));
}

/// All that an input's data may be.
std::string input_type(DLDataType type) {
  if (runtime::is_string(type)) return "readonly string[]";
  std::string array = array_class(type);
  if (type.code == INGOT_DL_BOOL) return array + " | readonly boolean[]";
  if (type.code == kDLFloat && type.bits >= 32) return array + " | readonly number[]";
  if ((type.code != kDLInt && type.code != kDLUInt) || type.bits < 8) return array;
  return array + (array == "Uint8Array" ? " | Uint8ClampedArray" : "") + " | readonly (number | bigint)[]";
}

std::string key_text(const runtime::Declaration::Key& key) {
  const auto* text = std::get_if<std::string>(&key);
  return text != nullptr ? literal(*text) : fmt::format("{}n", std::get<int64_t>(key));
}

/// A property of the loader's Call.
std::string argument(const Standalone::Parameter& parameter) {
  const auto element_of = [&](std::string_view list) {
    return fmt::format("call.{}[{}]", list, parameter.position);
  };
  switch (parameter.role) {
    case Role::arena: return "call.arena";
    case Role::arena_bytes: return "call.arenaBytes";
    case Role::arena_capacity: return "call.arenaCapacity";
    case Role::seed: return "call.seed";
    case Role::size: return element_of("sizes");
    case Role::input: return element_of("inputs");
    case Role::output: return element_of("outputs");
    case Role::output_capacity: return element_of("capacities");
    case Role::output_shape: return element_of("shapes");
    case Role::output_rank: return element_of("ranks");
    default: return "1";  // thread
  }
}

class ModuleWriter {
 public:
  explicit ModuleWriter(const Module& module) : module_(module) {
    for (const Standalone::Parameter& parameter : entry_.run.parameters) {
      if (parameter.role == Role::size) free_sizes_.push_back(parameter.name);
    }
  }

  std::string write(std::string_view file_name, std::string_view stamp) && {
    add("{}, with {}. It runs in browsers, workers and Node:\n", opening, literal(file_name));
    add("//\n//   const net = await load();\n//   const outputs = net.run(inputs);\n\n");
    add_types();
    add("const model = {{\n");
    add("  url: () => new URL(\"{}\", import.meta.url),\n  stamp: \"{}\",\n", url_of(file_name), stamp);
    add_ports();
    add_functions();
    add("}};\n\n");
    return std::move(text_.append(ingot_web_loader, ingot_web_loader_bytes));
  }

 private:
  template <class... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
  }

  void add_types() {
    add("/**\n * @typedef {{{{\n");
    for (const runtime::Port& port : plan_.inputs)
      add(" *   {}: Input<{}>,\n", literal(port.name), input_type(port.dtype));
    add(" * }}}} Inputs\n */\n/**\n * @typedef {{{{\n");
    for (size_t position = 0; const runtime::Port& port : plan_.outputs) {
      const std::vector<runtime::Declaration::Key>& keys = interface_.outputs[position++].keys;
      add(" *   {}: Tensor<{}>", literal(port.name),
          runtime::is_string(port.dtype) ? "string[]" : array_class(port.dtype));
      if (!keys.empty())
        add(" & {{ keys: {}[] }}", std::holds_alternative<std::string>(keys[0]) ? "string" : "bigint");
      add(",\n");
    }
    add(" * }}}} Outputs\n */\n\n");
  }

  [[nodiscard]] std::string size_text(runtime::Size size) const {
    if (plan_.is_constant(size)) return plan_.text_of(size);
    const auto name = entry_.size_names.find(size);
    return literal(name == entry_.size_names.end() ? "?" : name->second);
  }

  void add_port(const runtime::Port& port, const std::vector<runtime::Declaration::Key>& keys) {
    add("    {{ name: {}, type: \"{}\", array: {}, shape: [{}]", literal(port.name),
        runtime::element_type_name(port.dtype), array_class(port.dtype),
        join(port.shape, ", ", [&](runtime::Size size) { return size_text(size); }));
    if (port.data_dependent) add(", dependsOnData: true");
    if (!keys.empty()) add(", keys: [{}]", join(keys, ", ", key_text));
    add(" }},\n");
  }

  void add_ports() {
    add("  /** @type {{Port[]}} */\n  inputs: [\n");
    for (const runtime::Port& port : plan_.inputs) add_port(port, {});
    add("  ],\n  /** @type {{Port[]}} */\n  outputs: [\n");
    for (size_t position = 0; const runtime::Port& port : plan_.outputs)
      add_port(port, interface_.outputs[position++].keys);
    add("  ],\n  /** @type {{string[]}} */\n  sizes: [{}],\n", join(free_sizes_, ", ", literal));
    add("  /** @type {{string[]}} */\n  unusedInputs: [{}],\n",
        join(interface_.unused_inputs, ", ", literal));
  }

  void add_functions() {
    const auto add_function = [&](std::string_view name, const std::string& body) {
      add("  /** @type {{(wasm: any, call: Call) => number}} */\n  {}: {},\n", name, body);
    };
    const auto call_of = [](const Standalone::Function& function) {
      return fmt::format("(wasm, call) => wasm.{}({})", function.name,
                         join(function.parameters, ", ", argument));
    };
    add_function("run", call_of(entry_.run));
    add_function("arenaBytes", call_of(entry_.arena_bytes));
    add_function("shapes", entry_.shapes ? call_of(*entry_.shapes) : "() => 0");
    add("  /** @type {{(wasm: any, status: number) => number}} */\n");
    add("  error: (wasm, status) => wasm.{}(status),\n", standalone_.error_function);
    add("  arenaTooSmall: {},\n  outputTooSmall: {},\n", static_cast<int>(Status::arena_too_small),
        static_cast<int>(Status::output_too_small));
  }

  const Module& module_;
  const Standalone& standalone_ = *module_.standalone;
  const Standalone::Entry& entry_ = standalone_.entries[0];
  const runtime::Interface& interface_ = module_.entries[0].interface;
  const runtime::EntryPlan& plan_ = module_.entries[0].plans[0];
  std::vector<std::string> free_sizes_;
  std::string text_;
};

}  // namespace

std::string es_module(const Module& module, std::string_view file_name, std::string_view stamp) {
  return ModuleWriter(module).write(file_name, stamp);
}

bool is_es_module(std::string_view content) { return content.starts_with(opening); }

}  // namespace ingot
