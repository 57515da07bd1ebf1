#include "haarflow/expect.hpp"

#include "host/core/device.hpp"

namespace haarflow {
namespace {

/// A test after each sample would stop where the estimate of the error happens to be low.
constexpr Index kSamplesBetweenTests = 256;
constexpr Index kSamplesOfAConstant = 1 << 16;

/// Welford's sums, which take one sample at a time, so that no bit depends on the batches.
class RunningMoments {
 public:
  explicit RunningMoments(Index width) : mean_(width), squares_(width) {}

  Index width() const { return std::ssize(mean_); }
  Index count() const { return count_; }

  void add(const double* values) {
    const double weight = 1 / static_cast<double>(count_ + 1);
    for (Index k = 0; k < width(); ++k) {
      if (!is_finite(values[k]))
        reject("expect: the function gave {} for sample {}, counted from 0", values[k], count_);
      const long double gap = values[k] - mean_[k];
      mean_[k] += gap * weight;
      squares_[k] += gap * (values[k] - mean_[k]);
    }
    ++count_;
  }

  double se(Index k) const { return static_cast<double>(std::sqrt(squares_[k] / count_ / (count_ - 1))); }
  double largest_se() const {
    double largest = 0;
    for (Index k = 0; k < width(); ++k) largest = std::max(largest, se(k));
    return largest;
  }
  bool may_hide_an_event() const { return count_ < kSamplesOfAConstant && std::ranges::count(squares_, 0) > 0; }

  Expectation result() const {
    Expectation result = {{mean_.begin(), mean_.end()}, std::vector<double>(width()), count_};
    for (Index k = 0; k < width(); ++k) result.se[k] = se(k);
    return result;
  }

 private:
  // Their range holds the square of any double.
  std::vector<long double> mean_;
  std::vector<long double> squares_;
  Index count_ = 0;
};

}  // namespace

Expectation average(const Samples& samples, const ExpectOptions& options, const Monitor& monitor) {
  constexpr Index kBatchEntries = Index{1} << 21;
  if (!options.count && !options.target_se) reject("expect: give ⟨count⟩ or ⟨target_se⟩");
  const Index most = options.count.value_or(kMaxRotations);
  const double target = options.target_se.value_or(0);
  check_range(most, 2, kMaxRotations, "⟨count⟩");
  if (options.target_se) check_value(target > 0 && is_finite(target), "⟨target_se⟩", target, "finite and positive");
  check_dim(options.dim, "⟨dim⟩");
  const Index columns = options.columns.value_or(options.dim);
  check_range(columns, 1, options.dim, "⟨columns⟩");
  const Index batch = options.batch.value_or(std::max<Index>(kBatchEntries / (options.dim * columns), 1));
  check_range(batch, 1, max_batch(options.dim), "⟨batch⟩");

  std::optional<RunningMoments> moments;
  for (Index done = 0, needed = most; done < most;) {
    report(monitor, {"samples", done, needed < kMaxRotations ? needed : 0});
    // The first batches are short, as the width of the values is not known, and a target may be near.
    const Index fits = moments ? std::max<Index>(kBatchEntries / moments->width(), 1) : kSamplesBetweenTests;
    const Index count =
        std::min({batch, most - done, options.batch ? batch : std::min(fits, std::max(done, kSamplesBetweenTests))});
    const std::vector<double> values = samples(done, count);
    if (!moments) moments.emplace(std::max<Index>(std::ssize(values) / count, 1));
    if (std::ssize(values) != count * moments->width()) {
      reject("expect: the function gave {} values for {} samples, but must give {} for each", values.size(), count,
             moments->width());
    }
    for (Index n = 0; n < count; ++n) {
      moments->add(&values[n * moments->width()]);
      if (!options.target_se || moments->count() % kSamplesBetweenTests != 0) continue;
      if (moments->largest_se() <= target && !moments->may_hide_an_event()) {
        report(monitor, {"samples", moments->count(), moments->count()});
        return moments->result();
      }
    }
    done += count;
    if (options.target_se && done > 1) {
      const double estimate = static_cast<double>(done) * abs2(moments->largest_se() / target);
      needed = static_cast<Index>(std::min(std::max(estimate, done + 1.0), static_cast<double>(most)));
    }
  }
  report(monitor, {"samples", most, most});
  if (options.target_se && moments->largest_se() > target) {
    warn(monitor, "after the {} samples of ⟨count⟩ the standard error is {:.3g}, above ⟨target_se⟩ {}", most,
         moments->largest_se(), target);
  }
  return moments->result();
}

template <Scalar T>
Expectation expect(Device& device, const std::function<std::vector<double>(MatrixBatch<T>)>& function,
                   const ExpectOptions& options, const Monitor& monitor) {
  std::vector<T> on_host;
  Scratch on_card(*device.parts().backend);
  const auto samples = [&](Index first, Index count) {
    const Index columns = options.columns.value_or(options.dim), size = count * options.dim * columns;
    if (options.memory == Memory::kHost) on_host.resize(size);
    T* const data = options.memory == Memory::kHost ? on_host.data() : on_card.take<T>(size);
    haar(device,
         {.dim = options.dim,
          .count = count,
          .group = options.group,
          .seed = options.seed,
          .first = first,
          .columns = options.columns,
          .reflections = options.reflections},
         Span<T>(data, size, options.memory), {},
         {.progress = {}, .warning = monitor.warning, .spelling = monitor.spelling});
    return function({{data, size, options.memory}, options.dim, columns});
  };
  return average(samples, options, monitor);
}

template decltype(expect<float>) expect<float>;
template decltype(expect<double>) expect<double>;
template decltype(expect<std::complex<float>>) expect<std::complex<float>>;
template decltype(expect<std::complex<double>>) expect<std::complex<double>>;

}  // namespace haarflow
