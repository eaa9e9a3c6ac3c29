// What became of one of the model's nodes. docs/reference/command-line.md lists the kinds and rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ingot {

struct Explanation {
  struct Event {
    std::string kind;
    std::string pass;
    std::string other;  ///< the node that it concerns too, if any
    std::string text;
  };

  struct Reason {
    std::string rule;
    std::string text;
  };

  /// A kernel call, a step of the plan, or a concatenation that its parts are written into.
  struct Site {
    std::optional<size_t> call;  ///< its position among the plan's calls
    std::string name;            ///< of the kernel, or of what else it is
    std::string device;          ///< of a call
    std::vector<std::string> nodes;
  };

  struct Neighbour {
    Site site;
    std::string node;  ///< that the reason is about: it reads across the gap
    std::vector<Reason> reasons;
  };

  struct Place {
    Site site;
    std::vector<Neighbour> producers;
    std::vector<Neighbour> consumers;
  };

  std::string node;
  std::string op_type;
  std::vector<Event> events;
  std::vector<Place> places;  ///< where its work is done, in the plan's order
};

}  // namespace ingot
