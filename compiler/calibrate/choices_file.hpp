// Choices as a file: schemas/choices.schema.json.
#pragma once

#include <string>
#include <vector>

#include "compiler/calibrate/choices.hpp"
#include "compiler/support/output_files.hpp"

namespace ingot::calibrate {

inline constexpr int choices_version = 1;
extern const FileKind choices_kind;

/// What a measured error holds for.
struct Subject {
  Subject(const std::string& model_path, const CompileOptions& options);

  uint64_t model = 0;              ///< a digest of its file and its external data
  std::vector<std::string> flags;  ///< those that decide what the outputs are
};

std::string choices_text(const Choices& choices, const Subject& subject);

/// Refuses a file that is damaged, or was saved for another subject.
Choices read_choices(const std::string& path, const Subject& subject);

}  // namespace ingot::calibrate
