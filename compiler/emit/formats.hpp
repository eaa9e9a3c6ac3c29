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
  /// Its files, which are named `prefix` and an extension.
  std::vector<Destination> (*claim)(OutputFiles&, const std::string& prefix);
  /// Writes those files. A failure leaves the earlier ones as they were.
  void (*emit)(const Module&, const Objects&, std::span<const Destination>, const EmitOptions&);
};

/// The shared library and the JSON graph of docs/reference/formats.md.
std::vector<Destination> claim_pair(OutputFiles& outputs, const std::string& prefix);
void emit_pair(const Module& module, const Objects& objects, std::span<const Destination> files,
               const EmitOptions& options);

/// The first is the default.
inline constexpr std::array output_formats{OutputFormat{"pair", claim_pair, emit_pair}};

}  // namespace ingot
