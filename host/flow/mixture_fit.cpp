#include "host/flow/mixture.hpp"
#include "kernels/api/blas.hpp"
#include "kernels/common/random.hpp"

namespace haarflow {
namespace {

constexpr auto kDegrees = std::to_array<Index>({2, 3, 4, 6, 8, 12, 18, 28, 44, 70, 110});
constexpr Index kBlockRows = 256;

/// log Γ((ν + n) / 2) - log Γ(ν / 2) - (n / 2) log(ν π).
double log_normalizer(Index degrees, Index numbers) {
  const auto nu = static_cast<double>(degrees), n = static_cast<double>(numbers);
  int sign = 0;
  return lgamma_r((nu + n) / 2, &sign) - lgamma_r(nu / 2, &sign) - n / 2 * std::log(nu * std::numbers::pi);
}

/// Some rows of the data, with their numbers apart from their categories.
struct Part {
  Part(const MixtureData& data, const std::function<bool(Index)>& takes)
      : variables(data.variables), dim(variables.numbers()), categories(variables.count() - dim) {
    for (Index row = 0; row < std::ssize(data.weights); ++row) {
      if (!takes(row)) continue;
      weights.push_back(data.weights[row]);
      log_factors.push_back(data.log_factors[row]);
      for (Index j = 0, first_level = 0; j < variables.count(); first_level += variables.levels[j++]) {
        const double value = data.values[row * variables.count() + j];
        variables.levels[j] == 0 ? numbers.push_back(value) : levels.push_back(first_level + static_cast<Index>(value));
      }
    }
  }

  Index rows() const { return std::ssize(weights); }
  std::span<const Index> levels_of(Index row) const { return std::span(levels).subspan(row * categories, categories); }

  /// Writes each row's log of weight times density, over the first `end` variables, and its squared distance.
  void log_terms(const Component& component, Index end, std::span<double> terms, std::span<double> squares) const {
    const Index n = variables.numbers(end);
    const auto nu = static_cast<double>(component.degrees);
    double constant = std::log(component.weight) + log_normalizer(component.degrees, n);
    std::vector<double> inverse = component.factor, block(kBlockRows * n), solved(kBlockRows * n),
                        log_shares = component.shares;
    const blas::Matrix<double> whitener = {inverse.data(), n, n, dim};
    for (Index j = 0; j < n; ++j) constant -= std::log(whitener(j, j));
    for (double& share : log_shares) share = std::log(share);
    if (n > 0) blas::invert_triangle(whitener);
    for (Index first = 0; first < rows(); first += kBlockRows) {
      const Index count = std::min(kBlockRows, rows() - first);
      for (Index i = 0; i < count; ++i) {
        for (Index j = 0; j < n; ++j) block[i * n + j] = numbers[(first + i) * dim + j] - component.mean[j];
      }
      if (n > 0)
        blas::gemm(1, blas::read(blas::dense(block.data(), count, n)), blas::Op::kPlain, blas::read(whitener),
                   blas::Op::kAdjoint, 0, blas::dense(solved.data(), count, n));
      for (Index i = 0; i < count; ++i) {
        const double* e = solved.data() + i * n;
        const double square = squares[first + i] = std::transform_reduce(e, e + n, e, 0.0);
        double term = constant - (nu + static_cast<double>(n)) / 2 * std::log(1 + square / nu);
        for (const Index level : levels_of(first + i).first(end - n)) term += log_shares[level];
        terms[first + i] = term;
      }
    }
  }

  const Variables& variables;
  Index dim, categories;
  std::vector<double> numbers, weights, log_factors;
  std::vector<Index> levels;  ///< (rows, categories): places among all levels.
};

/// A mixture that grows on some rows.
class Fit {
 public:
  /// `shrinkage` takes that share off the pooled correlations.
  Fit(const Part& part, double shrinkage, ThreadPool& pool)
      : part_(part),
        shrinkage_(shrinkage),
        pool_(pool),
        mixture_(1),
        claims_(1, std::vector(part.rows(), 1.0)),
        squares_(claims_) {
    // The numbers are scaled robustly, so this keeps far rows out of the first covariance.
    for (Index i = 0; i < part.rows(); ++i)
      squares_[0][i] = sum_of_squares(std::span(part.numbers).subspan(i * part.dim, part.dim));
    maximize(false);
  }

  const Mixture& mixture() const { return mixture_; }

  void improve(const std::function<void()>& between_steps) {
    constexpr int kMostRounds = 15;
    double before = -INFINITY;
    for (int round = 0; round < kMostRounds; ++round) {
      between_steps();
      const double now = expect();
      if (now < before + kLeastGain && round > 3) return;
      before = now;
      maximize(round % 2 == 1);
    }
    expect();
  }

  /// After improve(): halves the heaviest components, until there are so many.
  void grow_to(Index count, Index stream) {
    std::vector<Index> order = indices_below(std::ssize(mixture_));
    std::ranges::sort(order, {}, [&](Index k) { return std::pair(-mixture_[k].weight, k); });
    order.resize(std::min(std::ssize(order), count - std::ssize(order)));
    std::vector<std::vector<double>> all_sides(mixture_.size());
    pool_.parallel_for(std::ssize(order), [&](Index at, int) {
      all_sides[order[at]] = best_sides(order[at], {order[at], count, stream});
    });
    for (const Index k : order) {
      const std::vector<double>& sides = all_sides[k];
      mixture_.push_back(mixture_[k]);
      squares_.push_back(squares_[k]);
      claims_.push_back(claims_[k]);
      for (Index i = 0; i < part_.rows(); ++i) (sides[i] > 0 ? claims_[k] : claims_.back())[i] = 0;
    }
    maximize(false);
  }

  /// Takes another fit's components, to go on from them.
  void adopt(const Mixture& mixture) { mixture_ = mixture; }

  /// The weighted sum of the rows' log-densities, given the variables that are.
  double score(const Part& rows) const {
    std::vector<std::vector<double>> terms, squares;
    const std::vector<double> all = log_densities(rows, rows.variables.count(), terms, squares);
    const std::vector<double> given = rows.variables.given > 0
                                          ? log_densities(rows, rows.variables.given, terms, squares)
                                          : std::vector<double>(rows.rows());
    double sum = 0;
    for (Index i = 0; i < rows.rows(); ++i) sum += rows.weights[i] * (all[i] - given[i] + rows.log_factors[i]);
    return sum;
  }

 private:
  static constexpr double kLeastClaim = 1e-4;
  static constexpr double kLeastGain = 2e-3;  // Of a step of EM, in nats a row.

  /// It leaves in `terms` each component's share of each row.
  std::vector<double> log_densities(const Part& rows, Index end, std::vector<std::vector<double>>& terms,
                                    std::vector<std::vector<double>>& squares) const {
    terms.resize(mixture_.size(), std::vector<double>(rows.rows()));
    squares.resize(mixture_.size(), std::vector<double>(rows.rows()));
    pool_.parallel_for(std::ssize(mixture_),
                       [&](Index k, int) { rows.log_terms(mixture_[k], end, terms[k], squares[k]); });
    std::vector<double> densities(rows.rows(), -INFINITY);
    pool_.parallel_for(ceil_div(rows.rows(), kBlockRows), [&](Index block, int) {
      const Index first = block * kBlockRows, last = std::min(first + kBlockRows, rows.rows());
      std::array<double, kBlockRows> sums = {};
      for (const std::vector<double>& own : terms) {
        for (Index i = first; i < last; ++i) densities[i] = std::max(densities[i], own[i]);
      }
      for (std::vector<double>& own : terms) {
        for (Index i = first; i < last; ++i)
          sums[i - first] += own[i] = own[i] > densities[i] - 12 ? std::exp(own[i] - densities[i]) : 0;
      }
      for (std::vector<double>& own : terms) {
        for (Index i = first; i < last; ++i) own[i] /= sums[i - first];
      }
      for (Index i = first; i < last; ++i) densities[i] += std::log(sums[i - first]);
    });
    return densities;
  }

  double expect() {
    const std::vector<double> densities = log_densities(part_, part_.variables.count(), claims_, squares_);
    return std::inner_product(densities.begin(), densities.end(), part_.weights.begin(), 0.0) /
           std::accumulate(part_.weights.begin(), part_.weights.end(), 0.0);
  }

  /// One step up or down kDegrees, if that makes the component's rows more likely. Few rows cannot show light tails.
  void choose_degrees(Component& component, std::span<const Index> members, Index k) const {
    const Index place = std::ranges::lower_bound(kDegrees, component.degrees) - kDegrees.begin();
    double most = -INFINITY;
    for (Index other = std::max<Index>(place - 1, 0); other <= std::min(place + 1, std::ssize(kDegrees) - 1); ++other) {
      const auto nu = static_cast<double>(kDegrees[other]);
      if (other >= place && nu > std::max(4.0, component.weight / 4)) break;
      double value = component.weight * log_normalizer(kDegrees[other], part_.dim);
      for (const Index i : members)
        value -= part_.weights[i] * claims_[k][i] * (nu + static_cast<double>(part_.dim)) / 2 *
                 std::log(1 + squares_[k][i] / nu);
      if (value > most) std::tie(most, component.degrees) = std::pair(value, kDegrees[other]);
    }
  }

  /// Leaves the rows that it claims in `weight`, their counts in `shares`, and the sum of their squares in `factor`.
  void gather(Index k, bool with_degrees) {
    const Index dim = part_.dim;
    Component& component = mixture_[k];
    component.weight = 0;
    component.mean.assign(dim, 0);
    component.factor.assign(dim * dim, 0);
    component.shares.assign(part_.variables.all_levels(), 0);
    std::vector<Index> members;
    for (Index i = 0; i < part_.rows(); ++i) {
      const double rows = part_.weights[i] * claims_[k][i];
      if (claims_[k][i] < kLeastClaim || rows == 0) continue;
      members.push_back(i);
      component.weight += rows;
      for (const Index level : part_.levels_of(i)) component.shares[level] += rows;
    }
    if (dim == 0 || members.empty()) return;
    if (with_degrees) choose_degrees(component, members, k);
    const auto nu = static_cast<double>(component.degrees);
    const auto pull = [&](Index i) {
      return part_.weights[i] * claims_[k][i] * (nu + static_cast<double>(dim)) / (nu + squares_[k][i]);
    };
    double pulls = 0;
    for (const Index i : members) {
      const double own = pull(i);
      pulls += own;
      for (Index j = 0; j < dim; ++j) component.mean[j] += own * part_.numbers[i * dim + j];
    }
    for (double& mean : component.mean) mean /= pulls;
    std::vector<double> block(kBlockRows * dim);
    for (Index first = 0; first < std::ssize(members); first += kBlockRows) {
      const Index count = std::min(kBlockRows, std::ssize(members) - first);
      for (Index i = 0; i < count; ++i) {
        // To divide by the pulls, and not by the rows, has the same fixed point and gets there sooner (Kent et al.
        // 1994).
        const double root = std::sqrt(pull(members[first + i]) * component.weight / pulls);
        for (Index j = 0; j < dim; ++j)
          block[i * dim + j] = root * (part_.numbers[members[first + i] * dim + j] - component.mean[j]);
      }
      blas::gram(blas::read(blas::dense(block.data(), count, dim)), blas::Op::kAdjoint, 1,
                 blas::dense(component.factor.data(), dim, dim));
    }
  }

  /// Each component is drawn towards the shape of the pooled covariance, and towards the shares of all rows.
  void maximize(bool with_degrees) {
    const Index dim = part_.dim;
    pool_.parallel_for(std::ssize(mixture_), [&](Index k, int) { gather(k, with_degrees); });
    const double heaviest = std::ranges::max_element(mixture_, {}, &Component::weight)->weight;
    std::erase_if(mixture_, [&](const Component& component) { return component.weight < std::min(0.5, heaviest); });
    Component pooled = {.weight = 0,
                        .factor = std::vector<double>(dim * dim),
                        .shares = std::vector(part_.variables.all_levels(), 0.5)};
    for (const Component& component : mixture_) {
      pooled.weight += component.weight;
      std::ranges::transform(pooled.factor, component.factor, pooled.factor.begin(), std::plus());
      std::ranges::transform(pooled.shares, component.shares, pooled.shares.begin(), std::plus());
    }
    for (Index at = 0; at < dim * dim; ++at) {
      pooled.factor[at] = at % (dim + 1) == 0 ? std::max(pooled.factor[at] / pooled.weight, 1e-12)
                                              : pooled.factor[at] / pooled.weight * (1 - shrinkage_);
    }
    normalize(pooled.shares);
    pool_.parallel_for(std::ssize(mixture_), [&](Index k, int) { finish(mixture_[k], pooled); });
  }

  void normalize(std::span<double> shares) const {
    for (const Index levels : part_.variables.levels) {
      const double sum = std::accumulate(shares.begin(), shares.begin() + levels, 0.0);
      for (double& share : shares.first(levels)) share /= sum;
      shares = shares.subspan(levels);
    }
  }

  void finish(Component& component, const Component& pooled) const {
    const Index dim = part_.dim;
    const double rows = component.weight;
    component.weight /= pooled.weight;
    for (std::size_t level = 0; level < pooled.shares.size(); ++level)
      component.shares[level] += 0.5 * pooled.shares[level];
    normalize(component.shares);
    if (dim == 0) return;
    double log_size = 0;
    for (Index at = 0; at < dim * dim; at += dim + 1)
      log_size += std::log((component.factor[at] / pooled.factor[at] + 1) / (rows + 1));
    const double size = std::exp(log_size / static_cast<double>(dim));
    // The prior counts as so many rows. It fades fast, as a thin component must not take on the width of others.
    const double prior = (static_cast<double>(dim) / 2 + 2) / (1 + std::pow(rows / (5 * static_cast<double>(dim)), 3));
    const std::vector<double> squares = component.factor;
    for (double ridge = 1e-13;; ridge *= 100) {
      for (Index at = 0; at < dim * dim; ++at) {
        const bool is_diagonal = at % (dim + 1) == 0;
        component.factor[at] = (squares[at] * (is_diagonal ? 1 + ridge : 1 - shrinkage_) +
                                prior * size * pooled.factor[at] * (is_diagonal ? 1 + ridge : 1)) /
                               (rows + prior / 2);
      }
      if (blas::cholesky(blas::dense(component.factor.data(), dim, dim)) == 0) return;
      if (ridge > 1) fail_with("the covariance of the table's columns is not finite; change their units");
    }
  }

  /// Each claimed row's place along the main axis, by power iteration from a random one. A level counts as a
  /// coordinate.
  std::vector<double> sides_of(std::span<const double> claims, StreamId stream) const {
    const Index dim = part_.dim;
    std::vector<double> axis(dim + part_.variables.all_levels()), sides(part_.rows());
    for (Index j = 0; j < std::ssize(axis); ++j) {
      const Words words = philox(counter_of(Purpose::kMixtureSplit, stream, j), 0);
      axis[j] = uniform(words.x, words.y) - 0.5;
    }
    const auto for_each_entry = [&](Index i, const auto& visit) {
      for (Index j = 0; j < dim; ++j) visit(j, std::clamp(part_.numbers[i * dim + j], -5.0, 5.0));
      for (const Index level : part_.levels_of(i)) visit(dim + level, 1.5);
    };
    for (int round = 0; round < 4; ++round) {
      double sum = 0, rows = 0;
      for (Index i = 0; i < part_.rows(); ++i) {
        if (claims[i] < kLeastClaim) continue;
        sides[i] = 0;
        for_each_entry(i, [&](Index j, double value) { sides[i] += axis[j] * value; });
        sum += claims[i] * part_.weights[i] * sides[i];
        rows += claims[i] * part_.weights[i];
      }
      std::ranges::fill(axis, 0);
      for (Index i = 0; i < part_.rows(); ++i) {
        if (claims[i] < kLeastClaim) continue;
        const double pull = claims[i] * part_.weights[i] * (sides[i] -= sum / rows) / rows;
        for_each_entry(i, [&](Index j, double value) { axis[j] += pull * value; });
      }
    }
    return sides;
  }

  /// Twice the entropy of the two halves as Gaussians with shares of levels, summed over some of their rows.
  double entropy_of(Index k, std::span<const Index> members, std::span<const double> sides) const {
    const Index dim = part_.dim;
    const auto nu = static_cast<double>(mixture_[k].degrees);
    double entropy = 0;
    for (const bool is_upper : {false, true}) {
      std::vector<double> block, counts(part_.variables.all_levels()), moments((dim + 1) * (dim + 1));
      double rows = 0;
      for (const Index i : members) {
        if ((sides[i] > 0) != is_upper) continue;
        const double root = std::sqrt((nu + static_cast<double>(dim)) / (nu + squares_[k][i]));
        block.push_back(root);
        for (Index j = 0; j < dim; ++j) block.push_back(root * (part_.numbers[i * dim + j] - mixture_[k].mean[j]));
        for (const Index level : part_.levels_of(i)) ++counts[level];
        ++rows;
      }
      if (rows < static_cast<double>(dim + 3)) return INFINITY;
      const auto factor = blas::dense(moments.data(), dim + 1, dim + 1);
      blas::gram(blas::read(blas::dense(block.data(), std::ssize(block) / (dim + 1), dim + 1)), blas::Op::kAdjoint, 0,
                 factor);
      if (blas::cholesky(factor) != 0) return INFINITY;
      for (Index j = 1; j <= dim; ++j) entropy += rows * std::log(abs2(factor(j, j)) / rows);
      for (const double count : counts) entropy -= count > 0 ? 2 * count * std::log(count / rows) : 0;
      entropy -= 2 * rows * std::log(rows);
    }
    return entropy;
  }

  /// The main axis, or another that parts the rows better: a curved sheet bends along an axis that may be short.
  std::vector<double> best_sides(Index k, StreamId stream) const {
    constexpr std::size_t kMostMembers = 1000;
    constexpr Index kTrials = 6;
    const Index dim = part_.dim, given = part_.variables.numbers(part_.variables.given);
    const Component& component = mixture_[k];
    std::vector<double> best = sides_of(claims_[k], stream), sides(part_.rows());
    std::vector<Index> members;
    for (Index i = 0; i < part_.rows() && members.size() < kMostMembers; ++i) {
      if (claims_[k][i] > 0.5) members.push_back(i);
    }
    double least = entropy_of(k, members, best);
    for (Index trial = 0; trial < kTrials && dim > given && is_finite(least); ++trial) {
      std::vector<double> axis(dim);
      for (Index j = trial % 2 == 0 ? given : 0; j < dim; ++j) {
        const Words words = philox(counter_of(Purpose::kMixtureSplit, stream, j), trial + 1);
        axis[j] = uniform(words.x, words.y) - 0.5;
      }
      blas::divide_by_triangle(blas::dense(axis.data(), 1, dim), blas::dense(component.factor.data(), dim, dim));
      const double middle = std::inner_product(axis.begin(), axis.end(), component.mean.begin(), 0.0);
      for (Index i = 0; i < part_.rows(); ++i) {
        if (claims_[k][i] >= kLeastClaim)
          sides[i] = std::inner_product(axis.begin(), axis.end(), &part_.numbers[i * dim], -middle);
      }
      if (const double entropy = entropy_of(k, members, sides); entropy < least)
        std::tie(least, best) = std::pair(entropy, sides);
    }
    return best;
  }

  const Part& part_;
  double shrinkage_;
  ThreadPool& pool_;
  Mixture mixture_;
  std::vector<std::vector<double>> claims_, squares_;  ///< (components, rows).
};

}  // namespace

FittedMixture fit_mixture(const MixtureData& data, ThreadPool& pool, const std::function<void()>& between_steps) {
  constexpr Index kFolds = 5, kMostRowsForFolds = 2500;
  constexpr double kMostWork = 4e9;  // Of one step of EM, in multiplications.
  constexpr Index kMostComponents = 64, kRowsPerComponent = 20;
  const Index rows = std::ssize(data.weights);
  const Index dim = data.variables.numbers();
  const double work = static_cast<double>(rows) * (abs2(static_cast<double>(dim)) + 200);
  const Part all(data, [](Index) { return true; });
  // Few rows are left out in turn, and the folds' mixtures are averaged. Of many, one part is left out.
  const Index folds = std::ranges::max(data.groups) + 1 < 2 * kFolds       ? 0
                      : rows <= kMostRowsForFolds && 20 * work < kMostWork ? kFolds
                                                                           : 1;
  if (folds == 0) return {Fit(all, 0.25, pool).mixture(), 0};
  std::list<Part> parts;
  std::vector<const Part*> left_out;
  std::vector<const Part*> kept;
  double scored = 0;
  for (Index fold = 0; fold < folds; ++fold) {
    left_out.push_back(&parts.emplace_back(data, [&](Index row) { return data.groups[row] % kFolds == fold; }));
    scored += std::accumulate(parts.back().weights.begin(), parts.back().weights.end(), 0.0);
    kept.push_back(&parts.emplace_back(data, [&](Index row) { return data.groups[row] % kFolds != fold; }));
  }

  FittedMixture best;
  const auto is_best = [&](std::vector<Fit>& fits) {
    double score = 0;
    for (Index fold = 0; fold < folds; ++fold) {
      fits[fold].improve(between_steps);
      score += fits[fold].score(*left_out[fold]) / scored;
    }
    if (!(score > best.score + 1e-3) && !best.mixture.empty()) return false;
    best = {{}, score};
    for (const Fit& fit : fits) best.mixture.insert(best.mixture.end(), fit.mixture().begin(), fit.mixture().end());
    return true;
  };
  std::vector<Fit> fits;
  double shrinkage = 0;
  for (const double trial : {0.0, 0.01, 0.05, 0.25}) {
    std::vector<Fit> others;
    others.reserve(folds);
    for (const Part* part : kept) others.emplace_back(*part, trial, pool);
    if (!is_best(others)) break;
    fits.swap(others);
    shrinkage = trial;
    if (rows > 30 * dim) break;
  }
  const Index most = std::min({kMostComponents, 3 + (std::ranges::max(data.groups) + 1) / kRowsPerComponent,
                               static_cast<Index>(kMostWork / work)});
  for (Index count = 2, misses = 0; count <= most && misses < (folds > 1 ? 2 : 3); count += (count + 1) / 2) {
    for (Index fold = 0; fold < folds; ++fold) fits[fold].grow_to(count, fold);
    misses = is_best(fits) ? 0 : misses + 1;
  }

  for (Component& component : best.mixture) component.weight /= static_cast<double>(folds);
  if (folds > 1) return best;
  Fit last(all, shrinkage, pool);
  last.adopt(best.mixture);
  last.improve(between_steps);
  return {last.mixture(), best.score};
}

}  // namespace haarflow
