// A custom operator that is a C function.
#pragma once

#include "compiler/frontends/kernel_file/signature.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

bool starts_external(const Tokens& tokens);

/// Reads from "extern" to the operator's closing brace, and adds the call to the signature's graph.
Values define_as_external(Tokens& tokens, const Signature& signature, const Target& target);

}  // namespace ingot
