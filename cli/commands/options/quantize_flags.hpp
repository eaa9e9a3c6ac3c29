// The flags of `ingot compile` that quantize a model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/calibrate/choices.hpp"

namespace ingot::cli {

struct QuantizeFlags {
  std::string quantize;
  std::vector<std::string> calibration;
  std::optional<double> max_error;
  std::string choices;
  std::string save_choices;
};

/// Refuses flags that contradict each other, or that would do nothing.
void check_flags(const QuantizeFlags& flags, const CompileOptions& options);

/// The samples, or the saved choices.
std::vector<std::string> files_read(const QuantizeFlags& flags);

/// Reads the choices or makes them, unless the flags ask for none.
std::optional<calibrate::Choices> choices_for(const std::string& model, const QuantizeFlags& flags,
                                              const CompileOptions& options, bool shows_progress);

}  // namespace ingot::cli
