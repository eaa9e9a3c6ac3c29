#include "compiler/tune/records.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <tuple>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/number_text.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot::tune {
namespace {

using Json = nlohmann::json;

constexpr auto kind_names = std::to_array<std::string_view>({"best", "trial", "dropped"});

std::string line_of(const Record& record) {
  using Fields = nlohmann::ordered_json;
  Fields settings = Fields::object();
  for (const auto& [name, value] : record.settings) {
    const auto number = number_in<int64_t>(value);
    settings[name] = number ? Fields(*number) : Fields(value);
  }
  Fields line{{"version", records_version}, {"kind", kind_names[static_cast<size_t>(record.kind)]},
              {"target", record.target},    {"key", record.key},
              {"settings", settings},       {"workload", record.workload}};
  if (record.kind == Record::Kind::dropped) {
    line["reason"] = record.reason;
  } else {
    line["speedup"] = std::round(record.speedup * 1e4) / 1e4;
  }
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string text_at(const Json& line, const char* name, bool is_required = true) {
  if (!is_required && !line.contains(name)) return {};
  if (!line.contains(name) || !line[name].is_string()) refuse("\"{}\" must be a string", name);
  return line[name];
}

/// Nothing for an unknown kind, which a later release may have added.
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

std::string_view take_line(std::string_view& rest) {
  const std::string_view line = without_padding(rest.substr(0, rest.find('\n')));
  rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
  return line;
}

/// Goes by the first line that is not torn, since a config file also has a version.
bool holds_records(std::string_view bytes) {
  constexpr size_t enough = 1 << 20;
  const std::string head = decode_text(bytes.substr(0, enough));
  for (std::string_view rest = head; !rest.empty();) {
    const std::string_view text = take_line(rest);
    const Json line = Json::parse(text, nullptr, false);
    if (!line.is_discarded()) return line.contains("version") && line.contains("kind");
    if (!is_torn(text)) return false;
  }
  return head.starts_with('{') || head.find('\0') == std::string::npos;
}

}  // namespace

const FileKind records_kind{"a file of tuning records", holds_records, /*may_be_a_stream=*/true};

RecordFile read_records(const std::string& path) {
  const std::string content = decode_text(read_file(path));
  RecordFile file;
  std::map<int64_t, size_t> other_versions;
  std::map<std::string, std::vector<size_t>> unknown_kinds;  // with their lines
  std::vector<size_t> torn_lines;
  size_t number = 0;
  for (std::string_view rest = content; !rest.empty();) {
    const std::string_view text = take_line(rest);
    ++number;
    if (text.empty()) continue;
    const Json line = Json::parse(text, nullptr, false);
    // A later run appends after a torn line, so one may lie anywhere.
    if (line.is_discarded() && is_torn(text)) {
      torn_lines.push_back(number);
      continue;
    }
    with_context(fmt::format("{}:{}", path, number), [&] {
      if (!line.is_object() || !line.contains("version") || !line["version"].is_number_integer())
        throw Error("this is not a tuning record", "the file should be one that `ingot tune` wrote");
      if (line["version"] != records_version) {
        ++other_versions[line["version"]];
      } else if (auto record = record_of(line)) {
        file.records.push_back(std::move(*record));
      } else {
        unknown_kinds[line["kind"]].push_back(number);
      }
    });
  }
  for (const size_t torn : torn_lines)
    file.warnings.push_back(fmt::format("{}:{}: the line is torn, and was skipped", path, torn));
  for (const auto& [version, count] : other_versions) {
    file.warnings.push_back(fmt::format("{}: {} of version {} not applied; this Ingot reads version {}", path,
                                        counted(count, "record"), version, records_version));
  }
  for (const auto& [kind, lines] : unknown_kinds) {
    file.warnings.push_back(fmt::format("{}:{}: {} of the unknown kind {} not applied; the kinds are {}",
                                        path, lines.front(), counted(lines.size(), "record"), in_quotes(kind),
                                        join(kind_names, ", ")));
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

RecordLog::RecordLog(const Destination& destination) : path_(destination.path()) {
  destination.make_folder();
  if (destination.holds_another_kind()) write_file(destination, "");
  descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (descriptor_ < 0) cannot_write(path_);
}

RecordLog::~RecordLog() { close(descriptor_); }

void RecordLog::append(const std::vector<Record>& records) {
  if (records.empty()) return;
  flock(descriptor_, LOCK_EX);
  const off_t size = std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0);
  if (!write_all(descriptor_, bytes_to_append(join(records, "", line_of), size))) {
    const int cause = errno;
    // Best records were tested together, and half of them were not.
    std::ignore = ftruncate(descriptor_, size);
    cannot_write(path_, cause);
  }
  flock(descriptor_, LOCK_UN);
}

/// In the file's own encoding, and on a new line if its last one is torn.
std::string RecordLog::bytes_to_append(std::string_view lines, uint64_t file_size) const {
  const auto read = [&](uint64_t offset, size_t count) {
    std::string bytes(count, '\0');
    bytes.resize(std::max<ssize_t>(pread(descriptor_, bytes.data(), count, static_cast<off_t>(offset)), 0));
    return bytes;
  };
  constexpr size_t longest_mark = 4;
  const std::string head = read(0, std::min(longest_mark, file_size));
  const std::string line_feed = encode_text("\n", head);
  const size_t unit = line_feed.size();
  std::string bytes((unit - (file_size % unit)) % unit, '\0');  // completes a torn character
  if (file_size >= unit && (!bytes.empty() || read(file_size - unit, unit) != line_feed)) bytes += line_feed;
  return bytes + encode_text(lines, head);
}

}  // namespace ingot::tune
