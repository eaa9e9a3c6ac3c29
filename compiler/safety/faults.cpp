#include "compiler/safety/faults.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>

#include "compiler/ir/expr/print.hpp"
#include "compiler/safety/bounds.hpp"
#include "compiler/safety/witnesses.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

constexpr std::array quick_coverage{Coverage{.steps = 2'000}};
constexpr std::array thorough_coverage{
    Coverage{.tasks = 2, .threads = 2, .rounds = 1, .steps = 20'000},
    Coverage{.tasks = 1, .threads = 1, .rounds = 256, .steps = 50'000},
    Coverage{.tasks = 1, .threads = 128, .rounds = 2, .steps = 1'000},
    Coverage{.tasks = 128, .threads = 1, .rounds = 1, .steps = 1'000},
};

std::vector<Witness> faults_at(const Kernel& kernel, const Sizes& sizes,
                               std::span<const Coverage> coverages) {
  std::vector<Witness> faults;
  for (const Coverage coverage : coverages) find_faults(kernel, sizes, coverage, faults);
  return faults;
}

struct Spelling {
  size_t start = 0;
  std::string text;  ///< from the name to its closing bracket, without spaces
};

/// Each different way in which `line` indexes `buffer`, at its first place.
std::vector<Spelling> spellings_of(const std::string& buffer, std::string_view line) {
  std::vector<Spelling> spellings;
  for (size_t at = 0; (at = line.find(buffer + "[", at)) != std::string_view::npos; ++at) {
    const auto before = static_cast<unsigned char>(at == 0 ? ' ' : line[at - 1]);
    if (std::isalnum(before) != 0 || before == '_' || before == '.') continue;
    std::string text;
    int depth = 0;
    for (const char letter : line.substr(at)) {
      if (letter != ' ') text += letter;
      if (letter == '[') ++depth;
      if (letter == ']' && --depth == 0) break;
    }
    if (std::ranges::count(spellings, text, &Spelling::text) == 0) spellings.push_back({at, text});
  }
  return spellings;
}

/// Where `access` is written in the text of its statement. Expressions have no positions, so this goes by
/// the buffer's name, and gives the statement's own position if that is not on its line.
Position position_of(Expr access, const Stmt& stmt, const Source& source) {
  const std::string_view line = source.line(stmt.position.line);
  const std::vector<Spelling> spellings = spellings_of(access->name, line.substr(0, line.find('#')));
  if (spellings.empty()) return stmt.position;

  Exprs accesses = accesses_of(stmt);
  std::erase_if(accesses, [&](Expr other) { return other->name != access->name; });
  if (std::erase(accesses, stmt.target) > 0) accesses.insert(accesses.begin(), stmt.target);
  const size_t place = std::ranges::find(accesses, access) - accesses.begin();
  return {stmt.position.line, static_cast<int>(spellings[std::min(place, spellings.size() - 1)].start) + 1};
}

[[noreturn]] void reject(const Kernel& kernel, const Witness& fault, const Sizes& sizes) {
  const auto setting = [&](Expr size) { return fmt::format("{} = {}", to_text(size), sizes.at(size)); };
  const std::string when = sizes.empty() ? "" : fmt::format(" (when {})", join(kernel.sizes, ", ", setting));
  const bool has_text = kernel.source && fault.access.defined();
  kernel.reject(has_text ? position_of(fault.access, *fault.stmt, *kernel.source) : fault.stmt->position,
                fault.message + when);
}

struct Sample {
  Sizes sizes;
  int64_t tasks = 0;
  bool is_roomy = true;  ///< enough for two tasks or threads to have work

  [[nodiscard]] bool can_show(const Witness& fault) const {
    if (fault.kind == Witness::Kind::overrun || fault.kind == Witness::Kind::broken_promise) return true;
    return is_roomy && (fault.kind != Witness::Kind::task_race || tasks > 1);
  }
};

/// A kernel may be meant for sizes that are small, large, round, equal or ordered, and not say so. There is
/// a sample for each, so that it is not refused.
std::vector<Sample> samples_for(const Kernel& kernel, const Exprs& requirements) {
  std::vector<Sample> samples;
  const auto add = [&](auto size_at, bool is_roomy = true) {
    Sizes sizes;
    for (size_t i = 0; i < kernel.sizes.size(); ++i) sizes[kernel.sizes[i]] = size_at(i);
    const int64_t tasks = value_at(sizes, kernel.task_count()).value_or(0);
    const auto is_broken = [&](Expr requirement) { return value_at(sizes, requirement) == 0; };
    const auto overflows = [&](const Buffer& buffer) { return !value_at(sizes, buffer.extent); };
    if (tasks <= 0 || std::ranges::any_of(requirements, is_broken) ||
        std::ranges::any_of(kernel.buffers, overflows))
      return false;
    samples.push_back({std::move(sizes), tasks, is_roomy});
    return true;
  };
  const auto all = [](int64_t size) { return [size](size_t) { return size; }; };
  add([](size_t i) { return static_cast<int64_t>(37 + 4 * i); });
  add([&](size_t i) { return static_cast<int64_t>(97 + 4 * (kernel.sizes.size() - i)); });
  constexpr int64_t small = 64;
  for (int64_t size = small; size > 0 && !add(all(size));) --size;
  for (int64_t size = 1; size <= small && !add(all(size), false);) ++size;
  for (const int64_t round : {1024, 5040}) add(all(round));
  return samples;
}

}  // namespace

void refuse_faults(const Kernel& kernel, Effort effort) {
  const auto coverages =
      effort == Effort::quick ? std::span<const Coverage>(quick_coverage) : thorough_coverage;
  const std::vector<Witness> faults = faults_at(kernel, {}, coverages);
  if (!faults.empty()) reject(kernel, faults.front(), {});
}

void refuse_faults_at_any_size(const Kernel& kernel, const Exprs& requirements) {
  const std::vector<Sample> samples =
      kernel.sizes.empty() ? std::vector<Sample>() : samples_for(kernel, requirements);
  if (samples.empty()) return refuse_faults(kernel, Effort::thorough);

  std::vector<std::optional<std::vector<Witness>>> found(samples.size());
  const auto faults_in = [&](size_t i) -> const std::vector<Witness>& {
    return found[i] ? *found[i] : found[i].emplace(faults_at(kernel, samples[i].sizes, thorough_coverage));
  };
  const auto is_in_all = [&](const Witness& fault) {
    for (size_t i = 0; i < samples.size(); ++i) {
      const auto is_same = [&](const Witness& other) { return other.is_like(fault); };
      if (samples[i].can_show(fault) && std::ranges::none_of(faults_in(i), is_same)) return false;
    }
    return true;
  };
  // What shows in all shows in any one that has room for every kind of fault.
  const auto ample =
      std::ranges::find_if(samples, [](const Sample& sample) { return sample.is_roomy && sample.tasks > 1; });
  const size_t first = ample == samples.end() ? 0 : ample - samples.begin();
  for (const Witness& fault : faults_in(first)) {
    if (is_in_all(fault)) reject(kernel, fault, samples[first].sizes);
  }
}

}  // namespace ingot
