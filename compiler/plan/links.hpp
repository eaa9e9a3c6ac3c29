// What --cache and --state bind: from their patterns to ports, and from those to the module's states.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/graph/graph.hpp"
#include "compiler/ir/plan/module.hpp"

namespace ingot {

/// The inputs that read one state, and the outputs that write it. An entry has at most one of each.
struct Link {
  struct End {
    size_t entry = 0;
    std::string port;
    friend bool operator==(const End&, const End&) = default;
  };

  std::string name;
  bool is_cache = false;
  std::vector<End> inputs;
  std::vector<End> outputs;

  [[nodiscard]] const char* flag() const { return is_cache ? "--cache" : "--state"; }
};

struct EntryGraph {
  std::string name;
  const Graph* graph = nullptr;
};

/// Each pattern is INPUT=OUTPUT. A * in the input's name matches any text, and one in the output's repeats
/// it. Either name stands for its port in all entries, unless it starts with "ENTRY:".
std::vector<Link> find_links(std::span<const EntryGraph> entries, std::span<const std::string> caches,
                             std::span<const std::string> states);

/// The inputs and outputs that one entry is to bind as caches.
std::vector<std::pair<std::string, std::string>> caches_of(std::span<const Link> links, size_t entry);

/// Refuses ends that differ in type or shape. `entries` are the general versions of the module's.
void add_states(Module& module, std::span<const Link> links, std::span<const EntryGraph> entries);

}  // namespace ingot
