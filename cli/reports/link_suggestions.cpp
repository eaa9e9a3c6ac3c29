#include <algorithm>
#include <array>
#include <cctype>
#include <map>
#include <set>

#include "cli/reports/link_report.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/wildcards.hpp"

namespace ingot::cli {
namespace {

using runtime::Declaration;

/// What exporters call an input, and the output that feeds it.
struct Convention {
  std::string_view input;
  std::string_view output;
  bool may_be_cache = false;
};

constexpr auto conventions = std::to_array<Convention>({
    {"past_key_values*", "present*", true},
    {"*past*", "*present*", true},
    {"*", "*N"},
    {"*", "*n"},
    {"*0", "*n"},
    {"*", "*_out"},
    {"*", "*_next"},
    {"*", "*_new"},
    {"*", "new_*"},
    {"*", "next_*"},
    {"*", "out_*"},
    {"*", "r_*"},
    {"*_in", "*_out"},
    {"*_in_*", "*_out_*"},
    {"in_*", "out_*"},
    {"prev_*", "next_*"},
    {"*state*", "*next_state*"},
    {"input_state*", "output_state*"},
});

/// These only hold between two files.
constexpr auto handovers = std::to_array<Convention>({
    {"*", "*"},
    {"encoder_hidden_states", "last_hidden_state"},
    {"encoder_outputs", "last_hidden_state"},
});

struct Suggestion {
  std::string input;
  std::string output;
  bool is_cache = false;

  friend bool operator==(const Suggestion&, const Suggestion&) = default;
};

bool can_feed(const Declaration& output, const Declaration& input) {
  const auto agree = [](const Declaration::Dimension& a, const Declaration::Dimension& b) {
    return a == b || std::holds_alternative<std::string>(a) || std::holds_alternative<std::string>(b);
  };
  return input.is_plain() && output.is_plain() && input.dtype == output.dtype && input.dtype != "string" &&
         (!input.shape || !output.shape || std::ranges::equal(*input.shape, *output.shape, agree));
}

/// A free size that changes its name. The keys of a cross-attention may do that too, and yet stay.
bool seems_to_grow(const Declaration& input, const Declaration& output) {
  if (!input.shape || input.name.find("encoder") != std::string::npos ||
      input.name.find("cross") != std::string::npos)
    return false;
  for (size_t axis = 0; axis < input.shape->size(); ++axis) {
    const auto* name = std::get_if<std::string>(&(*input.shape)[axis]);
    if (name != nullptr && (name->empty() || !output.shape || (*output.shape)[axis] != (*input.shape)[axis]))
      return true;
  }
  return false;
}

const Declaration* output_for(const Declaration& input, const Convention& convention,
                              const NamedInterface& entry) {
  const auto texts = match_wildcards(convention.input, input.name);
  if (!texts) return nullptr;
  const auto& outputs = entry.interface.outputs;
  const auto found =
      std::ranges::find(outputs, fill_wildcards(convention.output, *texts), &Declaration::name);
  return found != outputs.end() && can_feed(*found, input) ? &*found : nullptr;
}

std::optional<Suggestion> suggest(const Declaration& input, const NamedInterface& own,
                                  std::span<const NamedInterface> entries) {
  for (const Convention& convention : conventions) {
    if (const Declaration* output = output_for(input, convention, own))
      return Suggestion{input.name, output->name, convention.may_be_cache && seems_to_grow(input, *output)};
  }
  for (const NamedInterface& other : entries) {
    if (&other == &own) continue;
    for (const Convention& convention : conventions) {
      const Declaration* output = convention.may_be_cache ? output_for(input, convention, other) : nullptr;
      if (output != nullptr) return Suggestion{input.name, output->name};
    }
    for (const Convention& convention : handovers) {
      const Declaration* output = output_for(input, convention, other);
      if (output == nullptr) continue;
      const bool is_ambiguous = std::ranges::count_if(entries, [&](const NamedInterface& entry) {
                                  return output_for(input, convention, entry) != nullptr;
                                }) > 1;
      return Suggestion{input.name, (is_ambiguous ? other.name + ":" : "") + output->name};
    }
  }
  return std::nullopt;
}

/// With a * for each number, and if asked for a last "key" or "value".
std::string generalized(std::string_view name, bool joins_keys_and_values) {
  std::string pattern;
  for (const char letter : name) {
    const bool is_digit = std::isdigit(static_cast<unsigned char>(letter)) != 0;
    if (!is_digit || !pattern.ends_with('*')) pattern += is_digit ? '*' : letter;
  }
  for (const std::string_view end : {"key", "value"}) {
    if (joins_keys_and_values && pattern.ends_with(end))
      pattern.replace(pattern.size() - end.size(), end.size(), "*");
  }
  if (pattern.ends_with("*.*")) pattern.resize(pattern.size() - 2);
  return pattern;
}

/// The widest pattern that gives `one`, some other, and none that is not among `all`.
Suggestion widened(const Suggestion& one, const std::map<std::string, Suggestion>& all,
                   const std::set<std::string>& inputs) {
  for (const bool joins : {true, false}) {
    const Suggestion wide{generalized(one.input, joins), generalized(one.output, joins), one.is_cache};
    size_t matches = 0;
    const bool is_exact = std::ranges::all_of(inputs, [&](const std::string& input) {
      const auto texts = match_wildcards(wide.input, input);
      matches += texts ? 1 : 0;
      return !texts ||
             (all.contains(input) &&
              all.at(input) == Suggestion{input, fill_wildcards(wide.output, *texts), one.is_cache});
    });
    if (is_exact && matches > 1) return wide;
  }
  return one;
}

std::string for_shell(std::string_view word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace

SuggestedLinks::SuggestedLinks(std::span<const NamedInterface> entries) {
  std::set<std::string> inputs;
  std::map<std::string, Suggestion> all;  // by input
  std::set<std::string> outputs;
  for (const NamedInterface& entry : entries) {
    for (const Declaration& input : entry.interface.inputs) {
      inputs.insert(input.name);
      const std::optional<Suggestion> one = suggest(input, entry, entries);
      const bool can_be_written = input.name.find_first_of("=*") == std::string::npos;
      if (one && can_be_written && !all.contains(input.name) && outputs.insert(one->output).second)
        all.emplace(input.name, *one);
    }
  }
  std::vector<std::string> patterns;
  for (const auto& [input, one] : all) {
    const auto covers = [&](const std::string& pattern) {
      return match_wildcards(pattern, one.input).has_value();
    };
    if (std::ranges::any_of(patterns, covers)) continue;
    const Suggestion wide = widened(one, all, inputs);
    patterns.push_back(wide.input);
    (wide.is_cache ? caches : states).push_back(wide.input + "=" + wide.output);
  }
}

Json SuggestedLinks::json() const {
  return Json::object({{"cache", Json::array(caches)}, {"state", Json::array(states)}});
}

std::string SuggestedLinks::flags() const {
  std::vector<std::string> words;
  for (const std::string& cache : caches) words.push_back("--cache " + for_shell(cache));
  for (const std::string& state : states) words.push_back("--state " + for_shell(state));
  return join(words, " ");
}

}  // namespace ingot::cli
