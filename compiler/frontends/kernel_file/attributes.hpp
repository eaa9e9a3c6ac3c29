#pragma once

#include "compiler/frontends/kernel_file/signature.hpp"

namespace ingot {

/// Reads ": TYPE [= DEFAULT]", and gives the attribute's value: `given`, unless that is null. It declares the
/// name: a number as a constant, `ints` as the list "name..." and, like `floats`, as an array.
Attribute parse_attribute(Tokens& tokens, const Token& name, const Attribute* given, Signature& signature);

}  // namespace ingot
