// ingot cache
#include <array>
#include <cstdint>
#include <ctime>
#include <string>
#include <vector>

#include "cli/commands/cache_folder.hpp"
#include "cli/commands/commands.hpp"
#include "cli/output/console.hpp"
#include "cli/output/json.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

/// Records count towards the size, but only pairs are of interest.
struct Contents {
  explicit Contents(const std::vector<CacheEntry>& entries) {
    for (const CacheEntry& entry : entries) {
      bytes += entry.bytes;
      if (entry.is_pair) pairs.push_back(entry);
    }
  }

  [[nodiscard]] std::string text() const {
    return fmt::format("{} ({})", counted(pairs.size(), "compiled model"), bytes_text(bytes));
  }

  std::vector<CacheEntry> pairs;
  uint64_t bytes = 0;
};

std::string last_use_text(const CacheEntry& entry, std::tm* (*to_calendar)(const std::time_t*, std::tm*),
                          const char* format) {
  std::tm calendar{};
  to_calendar(&entry.used.tv_sec, &calendar);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &calendar)};
}

Json entry_json(const CacheEntry& entry) {
  return Json::object({{"key", entry.key},
                       {"model", entry.model},
                       {"target", entry.target},
                       {"flags", entry.flags},
                       {"bytes", entry.bytes},
                       {"last_used", last_use_text(entry, gmtime_r, "%FT%TZ")}});
}

void list(const std::string& folder, const OutputFlags& output) {
  const Contents contents(read_cache(folder));
  if (output.json) {
    print_json({{"folder", folder},
                {"entries", Json::array(contents.pairs, entry_json)},
                {"bytes", contents.bytes}});
    return;
  }
  std::vector<Row> rows{{"last used", "size", "model", "target", "flags"}};
  for (const CacheEntry& entry : contents.pairs) {
    rows.push_back({last_use_text(entry, localtime_r, "%F %R"), bytes_text(entry.bytes), entry.model,
                    entry.target, entry.flags});
  }
  if (!contents.pairs.empty()) print_result(table_text(rows, "lrlll"));
  if (!output.quiet) print_line("{} in {}", contents.text(), folder);
}

void clear(const std::string& folder, const OutputFlags& output) {
  const Contents removed(clear_cache(folder));
  for (const CacheEntry& entry : removed.pairs)
    log_step(fmt::format("removed {}: {}", entry.key, entry.model));
  if (output.json) {
    print_json({{"folder", folder}, {"removed", removed.pairs.size()}, {"freed_bytes", removed.bytes}});
  } else if (!output.quiet) {
    print_line("removed {} from {}", removed.text(), folder);
  }
}

}  // namespace

ExitCode execute(const CacheCommand& command, const OutputFlags& output) {
  const std::string folder = cache_folder();
  log_step("reading " + folder);
  (command.action == "list" ? list : clear)(folder, output);
  return ExitCode::done;
}

}  // namespace ingot::cli
