#pragma once
#include <cstdlib>
#include <string>
inline long lab(const std::string& name, long usual) {
  const char* v = std::getenv(("LAB_" + name).c_str());
  return v ? std::atol(v) : usual;
}
inline std::string& lab_name() {
  static thread_local std::string name;
  return name;
}
