#include "compiler/tune/records.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <system_error>
#include <tuple>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/number_text.hpp"
#include "compiler/support/text.hpp"

namespace ingot::tune {
namespace {

using Json = nlohmann::json;

constexpr auto kind_names = std::to_array<std::string_view>({"best", "trial", "dropped"});
constexpr std::string_view line_start = R"({"version":)";

std::string line_of(const Record& record) {
  Json settings = Json::object();
  for (const auto& [name, value] : record.settings) {
    const auto number = number_in<int64_t>(value);
    settings[name] = number ? Json(*number) : Json(value);
  }
  Json fields{{"kind", kind_names[static_cast<size_t>(record.kind)]},
              {"target", record.target},
              {"key", record.key},
              {"settings", settings},
              {"workload", record.workload}};
  if (record.kind == Record::Kind::dropped) {
    fields["reason"] = record.reason;
  } else {
    fields["speedup"] = std::round(record.speedup * 1e4) / 1e4;
  }
  const std::string text = fields.dump(-1, ' ', false, Json::error_handler_t::replace);
  return fmt::format("{}{},{}\n", line_start, records_version, text.substr(1));
}

std::string text_at(const Json& line, const char* name, bool is_required = true) {
  if (!is_required && !line.contains(name)) return {};
  if (!line.contains(name) || !line[name].is_string()) refuse("\"{}\" must be a string", name);
  return line[name];
}

/// Nothing for a kind that a later release has added.
std::optional<Record> record_of(const Json& line) {
  const auto* kind = std::ranges::find(kind_names, text_at(line, "kind"));
  if (kind == kind_names.end()) return std::nullopt;
  Record record{.kind = static_cast<Record::Kind>(kind - kind_names.begin()),
                .target = text_at(line, "target"),
                .key = text_at(line, "key"),
                .workload = text_at(line, "workload", false),
                .reason = text_at(line, "reason", false)};
  if (!line.contains("settings") || !line["settings"].is_object()) refuse("\"settings\" must be an object");
  for (const auto& [name, value] : line["settings"].items()) {
    if (!value.is_string() && !value.is_number_integer())
      refuse("the setting {} must be a string or an integer", in_quotes(name));
    record.settings[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  if (line.contains("speedup")) {
    if (!line["speedup"].is_number() || line["speedup"] <= 0) refuse("\"speedup\" must be a positive number");
    record.speedup = line["speedup"];
  }
  return record;
}

/// Whether it could be the start of a record. A power cut can leave zeros in place of the rest.
bool is_torn(std::string_view line) {
  line = line.substr(0, line.find('\0'));
  if (!line.starts_with('{')) return line.empty();
  try {
    return Json::parse(line).is_object();
  } catch (const Json::parse_error& error) {
    return error.byte > line.size();
  } catch (const Json::out_of_range&) {
    return false;
  }
}

std::string_view without_padding(std::string_view line) {
  for (const std::string_view mark = "\xef\xbb\xbf"; line.starts_with(mark);) line.remove_prefix(mark.size());
  return line.substr(std::min(line.find_first_not_of(" \t\r"), line.size()));
}

}  // namespace

RecordFile read_records(const std::string& path) {
  const std::string content = read_file(path);
  if (content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff"))
    throw Error(path + " is in UTF-16", "save it as UTF-8");
  RecordFile file;
  std::map<int64_t, size_t> other_versions;
  std::vector<size_t> torn_lines;
  size_t number = 0;
  for (std::string_view rest = content; !rest.empty();) {
    const std::string_view text = without_padding(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
    ++number;
    if (text.empty()) continue;
    const Json line = Json::parse(text, nullptr, false);
    // A later run appends after a torn line, so one may lie anywhere.
    if (line.is_discarded() && is_torn(text)) {
      torn_lines.push_back(number);
      continue;
    }
    try {
      if (!line.is_object() || !line.contains("version") || !line["version"].is_number_integer())
        throw Error("this is not a tuning record", "the file should be one that `ingot tune` wrote");
      if (line["version"] != records_version) {
        ++other_versions[line["version"]];
      } else if (auto record = record_of(line)) {
        file.records.push_back(std::move(*record));
      }
    } catch (const Error& error) {
      throw error.within(fmt::format("{}:{}", path, number));
    }
  }
  for (const size_t torn : torn_lines)
    file.warnings.push_back(fmt::format("{}:{}: the line is torn, and was skipped", path, torn));
  for (const auto& [version, count] : other_versions) {
    file.warnings.push_back(fmt::format("{}: {} of version {} not applied; this Ingot reads version {}", path,
                                        counted(count, "record"), version, records_version));
  }
  return file;
}

void add_best(const std::vector<Record>& records, Tuning& tuning) {
  for (const Record& record : records) {
    if (record.kind != Record::Kind::best) continue;
    TunedKernels& kernels = tuning[record.target];
    kernels[record.key] = record.settings;
    if (record.settings.empty()) kernels.erase(record.key);
  }
}

RecordLog::RecordLog(std::string path)
    : path_(std::move(path)),
      descriptor_(open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail();
}

RecordLog::~RecordLog() { close(descriptor_); }

void RecordLog::append(const std::vector<Record>& records) {
  if (records.empty()) return;
  std::string text = join(records, "", line_of);
  flock(descriptor_, LOCK_EX);
  char last = '\n';
  const off_t size = lseek(descriptor_, 0, SEEK_END);
  if (size > 0 && pread(descriptor_, &last, 1, size - 1) == 1 && last != '\n') text.insert(0, "\n");
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = write(descriptor_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) {
      const int cause = errno;
      std::ignore =
          ftruncate(descriptor_, size);  // best records were tested together, and half of them were not
      errno = cause;
      fail();
    }
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
  flock(descriptor_, LOCK_UN);
}

void RecordLog::fail() const { refuse("cannot write {}: {}", path_, std::generic_category().message(errno)); }

}  // namespace ingot::tune
