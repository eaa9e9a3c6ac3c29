#include "compiler/plan/links.hpp"

#include <algorithm>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/wildcards.hpp"

namespace ingot {
namespace {

using End = Link::End;
using Ports = std::vector<Port> Graph::*;

/// One side of a flag.
struct Pattern {
  Pattern(std::string_view text, std::span<const EntryGraph> entries) : name(text) {
    for (size_t i = 0; entries.size() > 1 && i < entries.size(); ++i) {
      if (!text.starts_with(entries[i].name + ":")) continue;
      entry = i;
      prefix = text.substr(0, entries[i].name.size() + 1);
      name = text.substr(prefix.size());
    }
  }

  std::optional<size_t> entry;
  std::string prefix;
  std::string_view name;
};

class Linker {
 public:
  explicit Linker(std::span<const EntryGraph> entries) : entries_(entries) {}

  void add(std::string_view text, bool is_cache) {
    const char* flag = Link{.is_cache = is_cache}.flag();
    const size_t equals = text.find('=');
    if (equals == std::string_view::npos) {
      throw Error(fmt::format("{} {} is not INPUT=OUTPUT", flag, in_quotes(text)),
                  is_cache ? "write it like --cache 'past_key_values.*=present.*'"
                           : "write it like --state state=stateN");
    }
    const Pattern from(text.substr(0, equals), entries_);
    const Pattern to(text.substr(equals + 1), entries_);
    const std::vector<End> all_outputs = ends(to, &Graph::outputs);
    std::vector<std::string> done;
    const std::vector<End> all_inputs = ends(from, &Graph::inputs);
    for (const End& input : all_inputs) {
      const auto texts = match_wildcards(from.name, input.port);
      if (!texts || std::ranges::count(done, input.port) > 0) continue;
      done.push_back(input.port);
      const std::string output = fill_wildcards(to.name, *texts);
      const std::vector<End> outputs = named(all_outputs, output);
      if (outputs.empty()) refuse_name(flag, "output", to.prefix + output, all_outputs);
      bind({from.prefix + input.port, is_cache, named(all_inputs, input.port), outputs});
    }
    if (done.empty()) refuse_name(flag, "input", text.substr(0, equals), all_inputs);
  }

  std::vector<Link> links;

 private:
  [[nodiscard]] std::vector<End> ends(const Pattern& pattern, Ports ports) const {
    std::vector<End> all;
    for (size_t entry = 0; entry < entries_.size(); ++entry) {
      if (pattern.entry.value_or(entry) != entry) continue;
      for (const Port& port : entries_[entry].graph->*ports) all.push_back({entry, port.name});
    }
    return all;
  }

  static std::vector<End> named(const std::vector<End>& all, const std::string& name) {
    std::vector<End> found;
    std::ranges::copy_if(all, std::back_inserter(found), [&](const End& end) { return end.port == name; });
    return found;
  }

  [[noreturn]] static void refuse_name(const char* flag, const char* role, std::string_view name,
                                       const std::vector<End>& known) {
    constexpr size_t most_names = 8;
    const std::span shown(known.data(), std::min(known.size(), most_names));
    throw Error(fmt::format("{} names {}, but the model has no such {}", flag, in_quotes(name), role),
                "it has " + join(shown, ", ", [](const End& end) { return in_quotes(end.port); }) +
                    (known.size() > most_names ? ", ..." : ""));
  }

  /// Several flags may give one input outputs, if those are of different entries.
  void bind(const Link& link) {
    const auto twice = [&](const std::string& name) {
      refuse("{} binds {} twice", link.flag(), in_quotes(name));
    };
    for (const std::vector<End>* ends : {&link.inputs, &link.outputs}) {
      if (const auto odd = std::ranges::adjacent_find(*ends); odd != ends->end())
        refuse("{} names {}, which is not a plain tensor", link.flag(), in_quotes(odd->port));
    }
    Link* same = nullptr;
    for (Link& other : links) {
      if (other.name == link.name && other.is_cache == link.is_cache) {
        same = &other;
      } else if (std::ranges::find_first_of(other.inputs, link.inputs) != other.inputs.end()) {
        twice(link.name);
      } else if (std::ranges::find_first_of(other.outputs, link.outputs) != other.outputs.end()) {
        twice(link.outputs[0].port);
      }
    }
    if (same == nullptr) return links.push_back(link);
    for (const End& output : link.outputs) {
      if (std::ranges::count(same->outputs, output.entry, &End::entry) > 0) twice(link.name);
      same->outputs.push_back(output);
    }
  }

  std::span<const EntryGraph> entries_;
};

}  // namespace

std::vector<Link> find_links(std::span<const EntryGraph> entries, std::span<const std::string> caches,
                             std::span<const std::string> states) {
  Linker linker(entries);
  for (const std::string& pattern : caches) linker.add(pattern, true);
  for (const std::string& pattern : states) linker.add(pattern, false);
  return std::move(linker.links);
}

std::vector<std::pair<std::string, std::string>> caches_of(std::span<const Link> links, size_t entry) {
  std::vector<std::pair<std::string, std::string>> caches;
  for (const Link& link : links) {
    const auto input = std::ranges::find(link.inputs, entry, &End::entry);
    const auto output = std::ranges::find(link.outputs, entry, &End::entry);
    if (link.is_cache && input != link.inputs.end() && output != link.outputs.end())
      caches.emplace_back(input->port, output->port);
  }
  return caches;
}

}  // namespace ingot
