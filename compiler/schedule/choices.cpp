#include "compiler/schedule/choices.hpp"

#include <algorithm>

#include "compiler/support/number_text.hpp"

namespace ingot {

size_t Choices::take(const std::string& name, const std::vector<std::string>& options, Shapes shapes) {
  const auto setting = settings_.find(name);
  const auto found = setting == settings_.end() ? options.end() : std::ranges::find(options, setting->second);
  const size_t taken = found == options.end() ? 0 : found - options.begin();

  Knob knob{name, options[taken], {}, shapes == Shapes::weights};
  for (const std::string& option : options) {
    if (std::ranges::count(knob.options, option) == 0) knob.options.push_back(option);
  }
  std::erase_if(knobs_, [&](const Knob& earlier) { return earlier.name == name; });
  knobs_.push_back(std::move(knob));
  return taken;
}

int64_t Choices::number(const std::string& name, int64_t usual, const std::vector<int64_t>& options,
                        Shapes shapes) {
  std::vector<std::string> names{std::to_string(usual)};
  for (const int64_t option : options) names.push_back(std::to_string(option));
  const size_t taken = take(name, names, shapes);
  return taken == 0 ? usual : options[taken - 1];
}

bool Choices::flag(const std::string& name, bool usual, Shapes shapes) {
  return number(name, usual ? 1 : 0, {0, 1}, shapes) != 0;
}

int64_t Choices::count(const std::string& name, int64_t usual, int64_t most,
                       std::vector<int64_t> suggestions) {
  if (const auto setting = settings_.find(name); setting != settings_.end())
    suggestions.push_back(number_in<int64_t>(setting->second).value_or(0));
  std::erase_if(suggestions, [&](int64_t suggestion) { return suggestion < 1 || suggestion > most; });
  return number(name, usual, suggestions);
}

Settings settings_of(const std::vector<Knob>& knobs) {
  Settings settings;
  for (const Knob& knob : knobs) settings.emplace(knob.name, knob.value);
  return settings;
}

}  // namespace ingot
