// The compile cache, which the Python package fills. python/ingot/compiler/_store.py has its layout and
// rules.
#pragma once

#include <cstdint>
#include <ctime>
#include <string>
#include <vector>

namespace ingot::cli {

struct CacheEntry {
  std::string name;
  std::string key;
  bool is_pair = false;  ///< or else a short record, which has no origin
  uint64_t bytes = 0;
  timespec used{};
  std::string model;
  std::string target;
  std::string flags;
};

/// It may not exist.
std::string cache_folder();

/// The most recently used come first.
std::vector<CacheEntry> read_cache(const std::string& folder);

/// Removes every entry that is not being written, and what killed writers have left. Returns those entries.
/// A program that has loaded one keeps it, in its mapping.
std::vector<CacheEntry> clear_cache(const std::string& folder);

}  // namespace ingot::cli
