#include "runtime/text/re2/wrapper.hpp"

#include <re2/re2.h>

#include <memory>

namespace ingot::text {
namespace {

void* compile(std::string_view pattern) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(true);
  auto compiled = std::make_unique<RE2>(pattern, options);
  return compiled->ok() ? compiled.release() : nullptr;
}

void release(void* compiled) { delete static_cast<RE2*>(compiled); }

bool matches(const void* compiled, std::string_view string) {
  return RE2::FullMatch(string, *static_cast<const RE2*>(compiled));
}

bool find(const void* compiled, std::string_view string, size_t start, Match& match) {
  re2::StringPiece found;
  if (!static_cast<const RE2*>(compiled)->Match(string, start, string.size(), RE2::UNANCHORED, &found, 1)) {
    return false;
  }
  match.start = found.data() - string.data();
  match.end = match.start + found.size();
  return true;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Re2 ingot_re2{compile, release, matches, find};

}  // namespace ingot::text
