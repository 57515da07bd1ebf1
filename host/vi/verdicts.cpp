#include "host/vi/verdicts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "host/core/monitor.hpp"
#include "kernels/common/scalar.hpp"

namespace haarflow {
namespace {

using Chosen = std::vector<const ViDescent*>;

void judge(ViDescent& descent, double optimum, double tolerance) {
  std::vector<double>& objective = descent.objective;
  // The proximal method may start from a point mass, whose F is infinite.
  const bool starts_singular = descent.rho == 0 && objective.front() > 0;
  const auto bad = std::find_if(objective.begin() + (starts_singular ? 1 : 0), objective.end(),
                                [](double f) { return !is_finite(f); });
  std::fill(bad, objective.end(), kNaN);
  if (bad != objective.end()) {
    descent.verdict = kFailed;
  } else if (objective.back() > objective.front() + 1e-12 * (1 + std::abs(objective.front()))) {
    descent.verdict = kWorseThanStart;
  } else {
    descent.verdict = objective.back() - optimum <= tolerance ? kConverged : kNotConverged;
  }
}

template <class Test>
Chosen those_that(const ViResult& result, Test test) {
  Chosen chosen;
  for (const ViDescent& descent : result.descents) {
    if (test(descent)) chosen.push_back(&descent);
  }
  return chosen;
}

/// Such as "4 of 99 descents (naive: 3 with rho from 1e-06 to 1e-05; proximal: rho 100)".
std::string subject(const Chosen& chosen, const ViResult& result) {
  if (chosen.size() > 1 && chosen.size() == result.descents.size())
    return fmt::format("all {} descents", chosen.size());
  std::string list;
  for (auto first = chosen.begin(); first != chosen.end();) {
    const auto end =
        std::find_if(first, chosen.end(), [&](const ViDescent* d) { return d->method != (*first)->method; });
    const auto [low, high] = std::ranges::minmax(std::span(first, end), {}, &ViDescent::rho);
    list += fmt::format("{}{}: ", list.empty() ? "" : "; ", low->method);
    list += end - first == 1 ? fmt::format("rho {:.3g}", low->rho)
                             : fmt::format("{} with rho from {:.3g} to {:.3g}", end - first, low->rho, high->rho);
    first = end;
  }
  if (result.descents.size() == 1) return fmt::format("the descent ({})", list);
  return fmt::format("{} of {} descents ({})", chosen.size(), result.descents.size(), list);
}

const ViDescent& loosest(const Chosen& chosen) {
  return *std::ranges::max(chosen, {}, [](const ViDescent* d) { return d->objective.back(); });
}

}  // namespace

void judge_descents(ViResult& result, double tolerance, const Monitor& monitor) {
  for (ViDescent& descent : result.descents) judge(descent, result.optimum, tolerance);

  const Chosen failed = those_that(result, [](const ViDescent& d) { return d.verdict == kFailed; });
  const Chosen worse = those_that(result, [](const ViDescent& d) { return d.verdict == kWorseThanStart; });
  const Chosen open =
      those_that(result, [&](const ViDescent& d) { return d.objective.back() - result.optimum > tolerance; });
  if (!failed.empty()) {
    warn(monitor,
         subject(failed, result) + " failed: a number overflowed, or C became singular; take a --rho nearer to 1");
  }
  if (!worse.empty()) {
    const ViDescent& worst = loosest(worse);
    warn(monitor,
         fmt::format("{} ended worse than the start: {} from rho {:.3g} took the looseness from {:.6g} to {:.6g}",
                     subject(worse, result), worst.method, worst.rho, worst.objective.front() - result.optimum,
                     worst.objective.back() - result.optimum));
  }
  if (!open.empty()) {
    warn(monitor,
         fmt::format("{} did not converge: at iteration {} the looseness is {}{:.3g}, and --tolerance is {}; more "
                     "--iterations may lower it. The optimum and the posterior do not depend on this",
                     subject(open, result), result.iterations.back(), open.size() > 1 ? "up to " : "",
                     loosest(open).objective.back() - result.optimum, tolerance));
  }
}

}  // namespace haarflow
