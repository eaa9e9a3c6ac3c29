// The file of tuning records: one JSON object on each line, only ever appended to. See
// docs/reference/formats.md.
#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/tuning.hpp"
#include "compiler/support/output_files.hpp"

namespace ingot::tune {

inline constexpr int records_version = 1;

struct Record {
  enum class Kind : uint8_t {
    best,     ///< for compiles to take; the last one for a target and key counts
    trial,    ///< one measurement, for the search to resume from
    dropped,  ///< a candidate that failed
  };

  Kind kind = Kind::best;
  std::string target;
  std::string key;
  Settings settings;
  double speedup = 1;    ///< over the cost model's settings
  std::string workload;  ///< a digest of the model, shapes and threads that it was measured with
  std::string reason;    ///< why it was dropped
};

struct RecordFile {
  std::vector<Record> records;
  std::vector<std::string> warnings;  ///< about the lines that were skipped
};

extern const FileKind records_kind;

RecordFile read_records(const std::string& path);

/// Later records replace earlier ones.
void add_best(const std::vector<Record>& records, Tuning& tuning);

/// Appends to a file, which it makes if need be. Other processes may append to it too.
class RecordLog {
 public:
  /// A file of another kind is replaced.
  explicit RecordLog(const Destination& destination);
  RecordLog(const RecordLog&) = delete;
  RecordLog& operator=(const RecordLog&) = delete;
  ~RecordLog();

  void append(const std::vector<Record>& records);

 private:
  [[nodiscard]] std::string bytes_to_append(std::string_view lines, uint64_t file_size) const;

  std::string path_;
  int descriptor_ = -1;
};

}  // namespace ingot::tune
