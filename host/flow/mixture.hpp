// A mixture in which each component has a multivariate Student-t over the numbers, and shares for each category's
// levels; and the map that takes it to a standard normal. docs/table-flows.md has the method.
#pragma once

#include "host/core/common.hpp"
#include "kernels/api/thread_pool.hpp"

namespace haarflow {

/// What a row of a mixture holds.
struct Variables {
  std::vector<Index>
      levels;       ///< Of each; 0 for a number. A category's value is a level from 0, or -1 for an unknown one.
  Index given = 0;  ///< The first are conditioned on.

  Index count() const { return std::ssize(levels); }
  /// Among the first `end`.
  Index numbers(Index end) const { return std::count(levels.begin(), levels.begin() + end, 0); }
  Index numbers() const { return numbers(count()); }
  Index all_levels() const { return std::accumulate(levels.begin(), levels.end(), Index{0}); }
};

struct Component {
  double weight = 1;
  Index degrees = 8;
  std::vector<double> mean = {};    ///< (numbers).
  std::vector<double> factor = {};  ///< (numbers, numbers): the lower Cholesky factor of its scale matrix.
  std::vector<double> shares = {};  ///< Of the levels, category after category.
};

using Mixture = std::vector<Component>;

/// Rosenblatt's map: each variable in turn goes through its distribution function given those before it, and then
/// through the normal quantile. One object serves one thread.
class MixtureMap {
 public:
  /// Both must outlive it.
  MixtureMap(const Variables& variables, const Mixture& mixture);

  /// Writes a latent for each variable that is not given, and returns the log-density of those given the others. A
  /// level has an interval of latents, of which its entry of `shares` picks one.
  double forward(std::span<const double> row, std::span<const double> shares, std::span<double> latents);
  /// Writes the variables that follow the given ones.
  void inverse(std::span<const double> latents, std::span<double> row);

 private:
  /// A component that may still have made the row.
  struct Candidate {
    const Component* component;
    double* residuals;  ///< Of the numbers so far, in its own units.
    double weight;
    double squares = 0;
    double location = 0, scale = 0, density = 0;  ///< Of the variable at hand.
  };
  struct Masses {
    double below = 0, above = 0, density = 0;
  };

  void start();
  void predict_number();
  Masses at_number(double y);
  double solve_number(double latent);
  double pass_number(double y, double density);
  Masses at_level(Index level, Index levels);
  void reweigh(double density);
  Index degrees_of(const Candidate& one) const;

  const Variables& variables_;
  const Mixture& mixture_;
  Index numbers_;
  std::vector<double> residuals_;
  std::vector<Candidate> candidates_;
  Index number_ = 0, first_level_ = 0;  ///< The places of the variable at hand.
};

/// Rows to fit to.
struct MixtureData {
  Variables variables;
  std::vector<double> values = {};       ///< (rows, variables), in random order.
  std::vector<double> weights = {};      ///< (rows), whose sum is the count of independent rows that they are worth.
  std::vector<double> log_factors = {};  ///< (rows): added to each log-density in the score.
  std::vector<Index> groups = {};  ///< (rows), counted from 0 as they are met. The rows of one are left out together.
};

struct FittedMixture {
  Mixture mixture;
  double score =
      -std::numeric_limits<double>::infinity();  ///< The mean log-density of rows that were left out in turn.
};

/// Splits components and runs EM, for as long as that raises the score. The bits do not depend on the threads.
FittedMixture fit_mixture(const MixtureData& data, ThreadPool& pool, const std::function<void()>& between_steps);

}  // namespace haarflow
