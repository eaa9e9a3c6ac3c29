// Concatenation that lets empty parts disagree, as models do which start a cache or a list from nothing.
#pragma once

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// Like `concat`, but a part of size 0 along `axis` may have any sizes along the others, and a vector of size
/// 0 suits any rank.
///
/// Which parts are empty may be known only at run time. A result whose sizes depend on that costs fusion, so
/// they do only where nothing ties the parts' sizes together. Where one part has a constant and another does
/// not, or both have formulas of the same free size, the result takes the plainer of the two in every run.
Value concat_ignoring_empty(Values parts, int64_t axis);

}  // namespace ingot
