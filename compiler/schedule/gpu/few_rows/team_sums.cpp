#include "compiler/schedule/gpu/few_rows/team_sums.hpp"

#include <algorithm>
#include <cstddef>

namespace ingot::gpu {
namespace {

constexpr int64_t most_parts = 16;  // that one thread adds up

/// Those of a team that can reach each other by shuffles.
int64_t members_in_warp(const Gpu& gpu, TeamShape teams) {
  if (!gpu.has_warps()) return 1;
  return std::clamp<int64_t>(teams.is_contiguous ? Gpu::warp : Gpu::warp / teams.count, 1, teams.width);
}

}  // namespace

TeamSums::TeamSums(Code& code, const Gpu& gpu, TeamShape teams, Expr thread, Exprs terms)
    : teams_(teams.count),
      sums_(std::ssize(terms)),
      parts_(teams.width / members_in_warp(gpu, teams)),
      buffer_(code.buffer("parts", DType::float32, parts_ * teams_ * sums_, Scope::shared)) {
  const Expr team = teams.team(thread);
  const Expr member = teams.member(thread);
  // Of two partners, each takes over half of the sums. So all rounds together take one shuffle for each sum.
  Expr first = 0;
  Expr writes = true;
  for (int64_t step = 1; step < members_in_warp(gpu, teams); step *= 2) {
    const Expr is_second = eq(member / step % 2, 1);
    const size_t half = terms.size() % 2 == 0 ? terms.size() / 2 : 0;
    for (size_t i = 0; i < terms.size() - half; ++i) {
      const Expr given = select(is_second, terms[i], terms[i + half]);
      const Expr taken = code.let("other", shuffle(given, teams.is_contiguous ? step : step * teams.count));
      terms[i] = code.let("total", select(is_second, terms[i + half], terms[i]) + taken);
    }
    terms.resize(terms.size() - half);
    first = first + member / step % 2 * half;
    writes = writes && (half > 0 || !is_second);
  }
  code.branch(writes, [&] {
    for (size_t i = 0; i < terms.size(); ++i)
      code.store(place(member / members_in_warp(gpu, teams), team, first + i), terms[i]);
  });
  code.barrier();
  if (parts_ <= most_parts) return;

  code.branch(member < most_parts, [&] {
    code.loop("sum", sums_, [&](Expr sum) {
      const Expr run = counter(code.fresh_name("run"), parts_ / most_parts);
      code.store(place(member, team, sum),
                 reduce_over(Op::add, run, place(run * most_parts + member, team, sum)));
    });
  });
  code.barrier();
  parts_ = most_parts;
}

int64_t TeamSums::bytes(const Gpu& gpu, TeamShape teams, int64_t sums) {
  return teams.threads() / members_in_warp(gpu, teams) * sums * size_of(DType::float32);
}

Expr TeamSums::total(Expr team, Expr sum) const {
  Expr total = place(0, team, sum);
  for (int64_t part = 1; part < parts_; ++part) total = total + place(part, team, sum);
  return total;
}

}  // namespace ingot::gpu
