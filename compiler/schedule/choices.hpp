// The parameters of one kernel's schedule. A template asks for each, and gets the cost model's answer unless
// a setting names another of the options that the template offers. So no setting can make a kernel wrong.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ingot {

using Settings = std::map<std::string, std::string>;

/// A parameter that was asked for. Its options may depend on the answers before it.
struct Knob {
  std::string name;
  std::string value;
  std::vector<std::string> options;  ///< the cost model's comes first
  bool shapes_weights = false;       ///< in more than the width of their panels

  bool operator==(const Knob&) const = default;
};

enum class Shapes : uint8_t { code, weights };

class Choices {
 public:
  explicit Choices(Settings settings = {}) : settings_(std::move(settings)) {}

  /// `values` must not be empty, and starts with the usual one.
  template <class Value, class ToName>
  Value one_of(const std::string& name, const std::vector<Value>& values, ToName to_name) {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const Value& value : values) names.push_back(to_name(value));
    return values[take(name, names, Shapes::code)];
  }

  /// `usual` need not be among the `options`.
  int64_t number(const std::string& name, int64_t usual, const std::vector<int64_t>& options,
                 Shapes shapes = Shapes::code);
  bool flag(const std::string& name, bool usual, Shapes shapes = Shapes::code);
  /// Takes any setting from 1 to `most`. The `suggestions` within that range are those worth a trial.
  int64_t count(const std::string& name, int64_t usual, int64_t most, std::vector<int64_t> suggestions);

  [[nodiscard]] const std::vector<Knob>& knobs() const { return knobs_; }

 private:
  /// Gives a position in `options`.
  size_t take(const std::string& name, const std::vector<std::string>& options, Shapes shapes);

  Settings settings_;
  std::vector<Knob> knobs_;
};

Settings settings_of(const std::vector<Knob>& knobs);

}  // namespace ingot
