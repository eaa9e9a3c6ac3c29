#pragma once

#include <cstdint>

#include "compiler/support/error.hpp"

namespace ingot::cli {

enum class ExitCode : uint8_t { done = 0, refused = 1, usage = 2, different = 3, slower = 4, bug = 70 };

/// A command line that is wrong whatever the files hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

}  // namespace ingot::cli
