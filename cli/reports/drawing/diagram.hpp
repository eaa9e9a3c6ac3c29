// A plan as boxes and arrows.
#pragma once

#include <cstdint>
#include <ingot/plan.hpp>
#include <string>
#include <vector>

namespace ingot::cli {

struct Diagram {
  enum class Kind : uint8_t {
    port,
    call,
    host_call,  ///< on the CPU, in a plan for a GPU
    external,
    copy,
    transfer,  ///< between the devices
    control,
    cluster,  ///< holds the items up to its `end`
    end,
  };
  struct Item {
    Kind kind = Kind::call;
    std::vector<std::string> lines;  ///< any bytes
  };
  struct Edge {
    enum class Kind : uint8_t { tensor, next_round, size };
    size_t from = 0;  ///< in `items`
    size_t to = 0;
    Kind kind = Kind::tensor;
    std::string label;
  };

  std::vector<Item> items;
  std::vector<Edge> edges;
};

/// Of the plan that this machine would run.
Diagram diagram_of(const runtime::Plan& plan);

std::string to_dot(const Diagram& diagram);

/// Has Graphviz lay it out. Refuses if that is not installed, or fails.
std::string svg_of(const std::string& dot);

}  // namespace ingot::cli
