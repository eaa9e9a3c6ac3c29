#pragma once

#include "compiler/support/error.hpp"

namespace ingot {

/// Gives what `action` does. An Error that it throws gets `context` in front.
auto with_context(const std::string& context, const auto& action) try {
  return action();
} catch (const Error& error) {
  throw error.within(context);
}

}  // namespace ingot
