// An output format is an emitter of the Module in a file of its own, and a row here.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "compiler/support/output_files.hpp"

namespace ingot {

struct Module;
struct Objects;

struct EmitOptions {
  std::vector<std::string> link_files;  ///< object files and archives with external functions
  bool is_transient = false;  ///< the files are about to be thrown away, and need not reach the disk
};

struct OutputFormat {
  std::string_view name;
  std::array<std::string_view, 2> extensions;
  bool is_standalone = false;  ///< it needs no runtime, and is written from Module::standalone
  /// Its files, which are named `prefix` and an extension.
  std::vector<Destination> (*claim)(OutputFiles&, const std::string& prefix);
  /// Writes those files. A failure leaves the earlier ones as they were.
  void (*emit)(const Module&, const Objects&, std::span<const Destination>, const EmitOptions&);
};

/// The shared library and the JSON graph of docs/reference/formats.md.
std::vector<Destination> claim_pair(OutputFiles& outputs, const std::string& prefix);
void emit_pair(const Module& module, const Objects& objects, std::span<const Destination> files,
               const EmitOptions& options);

/// An archive and its C header.
std::vector<Destination> claim_static(OutputFiles& outputs, const std::string& prefix);
void emit_static(const Module& module, const Objects& objects, std::span<const Destination> files,
                 const EmitOptions& options);

/// A WebAssembly module, and the ES module that loads it.
std::vector<Destination> claim_web(OutputFiles& outputs, const std::string& prefix);
void emit_web(const Module& module, const Objects& objects, std::span<const Destination> files,
              const EmitOptions& options);

/// The first is the default.
inline constexpr auto output_formats = std::to_array<OutputFormat>({
    {"pair", {".so", ".json"}, false, claim_pair, emit_pair},
    {"static", {".a", ".h"}, true, claim_static, emit_static},
    {"web", {".wasm", ".mjs"}, true, claim_web, emit_web},
});

}  // namespace ingot
