// What the records say about one target, and the records that the search adds.
#pragma once

#include <functional>

#include "compiler/tune/records.hpp"

namespace ingot::tune {

/// The records that a search starts from, for any targets.
struct History {
  std::vector<Record> borrowed;  ///< from files that are only read
  std::vector<Record> own;       ///< from the file that is added to; these count last
};

class Database {
 public:
  using Keeper = std::function<void(const std::vector<Record>&)>;

  Database(const History& history, std::string target, Keeper keeper);

  /// For any model.
  [[nodiscard]] const TunedKernels& best() const { return best_; }

  /// Measurements compare only among runs of the same kernels on the same `calls`.
  void set_workload(const std::vector<Site>& sites, const std::string& calls);
  /// Those of earlier searches on this workload, in their order.
  [[nodiscard]] std::vector<Record> earlier_records() const;

  /// Fills in their target and workload.
  void add(std::vector<Record> records);
  /// The same for best ones, but leaves out those that would change nothing.
  void add_best(std::vector<Record> records);

 private:
  std::string target_;
  Keeper keeper_;
  std::vector<Record> earlier_;
  std::string workload_;
  TunedKernels best_;
  TunedKernels own_best_;  ///< what a compile finds in our file alone
};

}  // namespace ingot::tune
