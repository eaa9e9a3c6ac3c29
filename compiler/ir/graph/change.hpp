// What a pass did to the model's nodes, for --explain.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ingot {

/// It concerns one node of the graph, which may be only a part of the model's node.
struct Change {
  enum class Kind : uint8_t {
    dead,
    folded,
    merged,      ///< with an equal node
    in_weights,  ///< of a product, or in the bias after it
    in_wider_product,
    in_integers,  ///< its readers work on the quantized values instead
    split,
    only_read_rows,
    only_live_tokens,
    all_tokens,  ///< the padding could not be skipped
    hoisted,
    projected,  ///< for all rounds of its loop at once
  };
  Kind kind = Kind::dead;
  size_t origin = 0;
  size_t replacement = 0;  ///< the origin of the node that now does its work, if there is one
  std::string reason;      ///< for `all_tokens`
};

using Changes = std::vector<Change>;

}  // namespace ingot
