#include "compiler/tune/database.hpp"

#include <algorithm>
#include <utility>

#include "compiler/schedule/keys.hpp"

namespace ingot::tune {
namespace {

TunedKernels best_of(const std::vector<Record>& records, const std::string& target) {
  Tuning tuning;
  tune::add_best(records, tuning);
  return tuning[target];
}

/// Whether that changed anything.
bool put(TunedKernels& kernels, const Record& record) {
  if (record.settings.empty()) return kernels.erase(record.key) > 0;
  return std::exchange(kernels[record.key], record.settings) != record.settings;
}

}  // namespace

Database::Database(const History& history, std::string target, Keeper keeper)
    : target_(std::move(target)), keeper_(std::move(keeper)), earlier_(history.borrowed) {
  earlier_.insert(earlier_.end(), history.own.begin(), history.own.end());
  best_ = best_of(earlier_, target_);
  own_best_ = best_of(history.own, target_);
}

void Database::set_workload(const std::vector<Site>& sites, const std::string& calls) {
  std::string keys;
  for (const Site& site : sites) keys += site.key;
  workload_ = digest_text(keys + calls);
}

std::vector<Record> Database::earlier_records() const {
  std::vector<Record> records;
  std::ranges::copy_if(earlier_, std::back_inserter(records), [&](const Record& record) {
    return record.target == target_ && record.workload == workload_;
  });
  return records;
}

void Database::add(std::vector<Record> records) {
  for (Record& record : records) {
    record.target = target_;
    record.workload = workload_;
  }
  keeper_(records);
}

void Database::add_best(std::vector<Record> records) {
  std::erase_if(records, [&](const Record& record) {
    const bool changes_own = put(own_best_, record);
    return !put(best_, record) && !changes_own;
  });
  add(std::move(records));
}

}  // namespace ingot::tune
