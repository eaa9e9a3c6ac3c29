#include "compiler/safety/witnesses.hpp"

#include <algorithm>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/safety/dry_run.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

std::vector<int64_t> both_ends(int64_t count, int64_t each) {
  std::vector<int64_t> numbers;
  for (int64_t i = 0; i < count; i = i + 1 == each ? std::max(each, count - each) : i + 1)
    numbers.push_back(i);
  return numbers;
}

std::string_view verb_of(const Visit& visit) { return visit.writes() ? "writes" : "reads"; }

/// Who has used each element, among tasks or among the threads of one. They take their turns one by one.
class Users {
 public:
  struct Use {
    int64_t who = -1;
    Visit visit;
  };

  /// Notes the visit, and gives another's that clashes with it in the same `phase`, if there is one.
  const Use* clash(int64_t who, const Visit& visit, const Buffer& buffer, size_t phase) {
    auto& [reader, writer] = first_[{&buffer, visit.offset, phase}];
    if (Use& own = visit.writes() ? writer : reader; own.who < 0) own = {who, visit};
    const auto is_another = [&](const Use& use) { return use.who >= 0 && use.who != who; };
    if (is_another(writer)) return &writer;
    return visit.writes() && is_another(reader) ? &reader : nullptr;
  }

 private:
  using Key = std::tuple<const Buffer*, int64_t, size_t>;
  struct Hash {
    size_t operator()(const Key& key) const {
      const auto& [buffer, offset, phase] = key;
      return std::hash<const Buffer*>()(buffer) + static_cast<size_t>(offset) * 8191 + phase * 524287;
    }
  };

  std::unordered_map<Key, std::pair<Use, Use>, Hash> first_;
};

class Search {
 public:
  Search(const Kernel& kernel, const Sizes& sizes, Coverage coverage, std::vector<Witness>& faults)
      : kernel_(kernel), coverage_(coverage), dry_run_(kernel, sizes), faults_(faults) {
    for (const Buffer& buffer : kernel.buffers)
      memory_[buffer.name] = {&buffer, value_at(sizes, buffer.extent)};
  }

  void run_task(int64_t task) {
    task_ = task;
    Users threads;
    std::vector<Stop> first_stops;
    for (const int64_t thread : both_ends(kernel_.thread_count(), coverage_.threads)) {
      thread_ = thread;
      const Trace trace = dry_run_.run(task, thread, coverage_.rounds, coverage_.steps);
      if (thread == 0) first_stops = trace.stops;
      const size_t phases_in_step = compare(first_stops, trace.stops);
      for (const Visit& visit : trace.visits)
        look_at(visit, visit.phase <= phases_in_step ? &threads : nullptr);
      // The compiler's own kernels make promises that hold only where their value is used.
      if (!kernel_.source) continue;
      for (const Visit& promise : trace.broken_promises) {
        report({Witness::Kind::broken_promise, promise.stmt}, [&] {
          return fmt::format("{} gives {} the value {}, which is not in {}", who(),
                             in_quotes(promise.place->name), promise.offset, to_text(promise.place[0]));
        });
      }
    }
  }

 private:
  struct Memory {
    const Buffer* buffer = nullptr;
    std::optional<int64_t> extent;
  };

  template <class Describe>
  void report(Witness fault, Describe describe) {
    if (std::ranges::any_of(faults_, [&](const Witness& known) { return known.is_like(fault); })) return;
    fault.message = describe();
    faults_.push_back(std::move(fault));
  }

  [[nodiscard]] std::string who() const {
    return kernel_.thread_count() > 1 ? fmt::format("thread {} of task {}", thread_, task_)
                                      : fmt::format("task {}", task_);
  }

  /// Gives the number of stops at which this thread meets the first.
  size_t compare(const std::vector<Stop>& first, const std::vector<Stop>& own) {
    const auto [theirs, mine] = std::ranges::mismatch(first, own);
    if (theirs != first.end() && mine != own.end() && theirs->is_certain && mine->is_certain) {
      const bool is_mine = theirs->stmt == nullptr;
      report({Witness::Kind::lone_barrier, is_mine ? mine->stmt : theirs->stmt}, [&, is_mine] {
        return fmt::format("thread {} of task {} waits at this barrier, but thread {} does not come to it",
                           is_mine ? thread_ : 0, task_, is_mine ? 0 : thread_);
      });
    }
    return mine - own.begin();
  }

  void look_at(const Visit& visit, Users* threads) {
    const Memory& memory = memory_.at(visit.place->name);
    const Buffer& buffer = *memory.buffer;
    const auto element = [&] {
      return fmt::format("element {} of {}", visit.offset, in_quotes(buffer.name));
    };
    if (visit.offset < 0 || (memory.extent && visit.offset >= *memory.extent)) {
      return report({Witness::Kind::overrun, visit.stmt, visit.place}, [&] {
        return fmt::format(
            "{} {} {}, which has {}", who(), verb_of(visit), element(),
            memory.extent ? counted(*memory.extent, "element") : to_text(buffer.extent) + " elements");
      });
    }
    const auto earlier = [&](const Users::Use& use) {
      const int line = use.visit.stmt->position.line;
      return fmt::format("{} {}{}", use.who, verb_of(use.visit),
                         line == visit.stmt->position.line ? "" : fmt::format(" on line {}", line));
    };
    if (buffer.scope == Scope::output) {
      if (const Users::Use* other = tasks_.clash(task_, visit, buffer, 0)) {
        report({Witness::Kind::task_race, visit.stmt, visit.place}, [&] {
          return fmt::format("tasks race: task {} {} {}, which task {}", task_, verb_of(visit), element(),
                             earlier(*other));
        });
      }
    }
    const bool is_common = buffer.scope == Scope::output || buffer.scope == Scope::shared;
    if (!is_common || threads == nullptr || kernel_.thread_count() == 1) return;
    if (const Users::Use* other = threads->clash(thread_, visit, buffer, visit.phase)) {
      report({Witness::Kind::thread_race, visit.stmt, visit.place}, [&] {
        return fmt::format("threads race: {} {} {}, which thread {}, with no barrier between", who(),
                           verb_of(visit), element(), earlier(*other));
      });
    }
  }

  const Kernel& kernel_;
  Coverage coverage_;
  DryRun dry_run_;
  std::vector<Witness>& faults_;
  std::unordered_map<std::string_view, Memory> memory_;
  Users tasks_;
  int64_t task_ = 0;
  int64_t thread_ = 0;
};

}  // namespace

std::optional<int64_t> value_at(const Sizes& sizes, Expr formula) try {
  const auto given = [&](Expr size) { return sizes.contains(size) ? Expr(sizes.at(size)) : size; };
  return replacing(Op::size, given)(formula).as_integer();
} catch (const Error&) {
  return std::nullopt;
}

bool Witness::is_like(const Witness& other) const {
  const auto place = [](const Witness& fault) {
    return std::tuple(fault.kind, fault.stmt->position.line, fault.stmt->position.column,
                      fault.access.defined() ? std::string_view(fault.access->name) : "");
  };
  return place(*this) == place(other);
}

void find_faults(const Kernel& kernel, const Sizes& sizes, Coverage coverage, std::vector<Witness>& faults) {
  Search search(kernel, sizes, coverage, faults);
  for (const int64_t task : both_ends(value_at(sizes, kernel.task_count()).value_or(1), coverage.tasks))
    search.run_task(task);
}

}  // namespace ingot
