// The names in a model may be any bytes, and those in C may not.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace ingot {

/// The ASCII letters and digits of `name`, with an underscore for each gap. It starts with `noun` if it would
/// start with no letter.
std::string identifier_of(std::string_view name, std::string_view noun);

/// Gives out identifiers in lower case, none twice, and none that C, C++ or their usual headers have taken.
class Identifiers {
 public:
  Identifiers();
  std::string take(std::string_view name, std::string_view noun = "x");

 private:
  std::unordered_map<std::string, int> uses_;
};

}  // namespace ingot
