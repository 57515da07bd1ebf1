// Programs on small matrices, with one in each SIMD lane. Highway compiles this file once for each instruction set.
#include <array>
#include <concepts>
#include <vector>

#include "kernels/common/linalg/formulas.hpp"
#include "kernels/cpu/linalg/runner.hpp"
#include "kernels/cpu/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/linalg/lanes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace haarflow::cpu::HWY_NAMESPACE {

// The other instruction sets are too rare to be worth their build time.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
namespace programs {

namespace hn = hwy::HWY_NAMESPACE;
using namespace linalg;
using Size = Index;

/// A sanitizer's checks make the unrolled code slow to compile, so it gets two sizes.
#ifdef __SANITIZE_ADDRESS__
constexpr int kLargestShortcut = 3;
#else
constexpr int kLargestShortcut = 8;
#endif

#define HAARFLOW_INLINE HWY_INLINE
#define HAARFLOW_LAMBDA HWY_ATTR __attribute__((always_inline))
#define HAARFLOW_ROUTINE HWY_NOINLINE
// clang-format off: each needs those above it.
#include "kernels/cpu/lanes/pack-inl.hpp"
#include "kernels/common/linalg/steps-inl.hpp"
#include "kernels/cpu/linalg/team-inl.hpp"
#include "kernels/cpu/linalg/transfer-inl.hpp"
#include "kernels/cpu/linalg/tiny-inl.hpp"
// clang-format on
#undef HAARFLOW_INLINE
#undef HAARFLOW_LAMBDA
#undef HAARFLOW_ROUTINE

/// The arrays of a task, and the group in hand.
template <class S>
class Group {
 public:
  static constexpr int kLanes = Pack<S>::kLanes;

  explicit Group(const LinalgTask& task) : task_(task), packs_(reinterpret_cast<Pack<S>*>(task.workspace)) {
    const int parts = task.type.parts();
    const int zero = task.program.cells * parts;
    packs_[zero] = Pack<S>(0);
    const auto prepare = [&](int array, Block a, int entry_parts, Part part, int spare) HWY_ATTR {
      a.offset *= parts;
      transfers_.emplace_back(task, task.batch.arrays[array], a, entry_parts, part, spare, spare == zero);
    };
    transfers_.reserve(task.program.size);
    for (const Step& step : task.program) {
      if (const auto* read = step.get_if<Read>()) prepare(read->array, read->to, parts, read->part, zero + 1);
      if (const auto* write = step.get_if<Write>()) prepare(write->array, write->from, parts, write->part, zero);
      if (const auto* write = step.get_if<WriteReals>())
        prepare(write->array, {write->from.offset, 1, write->from.size, 0, 1, 0}, 1, Part::kWhole, zero);
    }
  }

  HWY_INLINE void begin(Index first) {
    first_ = first;
    count_ = std::min<Index>(kLanes, task_.end - first);
    next_ = transfers_.data();
    is_finite_ = true;
    packs_[kStatusCell] = Pack<S>(0);
    if (const Index bytes = next_->packed_bytes(); bytes >= kLeastPrefetchedBytes) {
      prefetcher_.begin({{{next_->item(first + count_), std::min<Index>(kLanes, task_.end - first - count_) * bytes},
                          {transfers_.back().item(first), count_ * transfers_.back().packed_bytes()}}});
    }
  }

  /// Null unless the program has one, and no array has gaps.
  TinyKernel shortcut() const {
    const bool is_packed = std::ranges::all_of(transfers_, [](const Transfer<S>& x) { return x.packed_bytes() > 0; });
    return is_packed && !task_.type.is_complex ? tiny_kernel<S>(task_.program) : nullptr;
  }

  HWY_NOINLINE void transfer(const Read& /*step*/) { is_finite_ &= next_++->read(packs_, first_, count_); }
  HWY_INLINE void transfer(const Write& /*step*/) { write(); }
  HWY_INLINE void transfer(const WriteReals& step) {
    if (step.is_whole == 0) return write();
    ++next_;
    for (Index lane = 0; lane < count_; ++lane) {
      S* const first = reinterpret_cast<S*>(packs_) + lane;
      write_real<S>({first, first, kLanes, task_.type.parts(), kLanes}, step, task_.batch.arrays[step.array],
                    first_ + lane, 0);
    }
  }

  HWY_INLINE void end() const {
    std::int32_t* const statuses = task_.batch.status + first_;
    if (count_ == kLanes && !has_bad_items()) return static_cast<void>(std::fill_n(statuses, kLanes, kGood));
    for (Index lane = 0; lane < count_; ++lane) statuses[lane] = static_cast<std::int32_t>(status(lane));
  }

  bool has_passed(const Check& step) const { return step.otherwise == kNotFinite && is_finite_; }
  Prefetcher* prefetcher() { return &prefetcher_; }

 private:
  static constexpr Index kLeastPrefetchedBytes = 256;  ///< Smaller items are one stream, which the processor follows.

  S status(Index lane) const { return reinterpret_cast<const S*>(packs_ + kStatusCell)[lane]; }
  HWY_INLINE bool has_bad_items() const { return in_any_lane(!(packs_[kStatusCell] == Pack<S>(0))); }

  HWY_NOINLINE void write() {
    const Transfer<S>& transfer = *next_++;
    transfer.write(packs_, first_, count_);
    if (!has_bad_items()) return;
    for (Index lane = 0; lane < count_; ++lane) {
      if (status(lane) != 0) transfer.fill_nan(first_ + lane);
    }
  }

  const LinalgTask& task_;
  Pack<S>* packs_;
  std::vector<Transfer<S>> transfers_;  ///< In the program's order.
  const Transfer<S>* next_ = nullptr;
  Index first_ = 0;
  Index count_ = 0;
  bool is_finite_ = true;  ///< All that was read.
  Prefetcher prefetcher_;
};

template <class S, bool kIsComplexBatch>
void run_groups(const LinalgTask& task) {
  // AVX2 has 16 vector registers, and AVX-512 and NEON have 32.
  using Team = Thread<Pack<S>, kIsComplexBatch, (kIsComplexBatch ? 2 : 3) + (HWY_TARGET == HWY_AVX2 ? 0 : 1)>;
  Group<S> group(task);
  const Team team = {reinterpret_cast<typename Team::Number*>(task.workspace), group.prefetcher()};
  const TinyKernel shortcut = group.shortcut();
  for (Index first = task.first; first < task.end; first += Team::kLanes) {
    if (shortcut != nullptr && first + 2 * Team::kLanes <= task.end && shortcut(task, first)) {
      std::fill_n(task.batch.status + first, Team::kLanes, kGood);
      continue;
    }
    group.begin(first);
    for (const Step& step : task.program) {
      step.visit([&]<class Kind>(const Kind& kind) HWY_ATTR {
        if constexpr (TransferStep<Kind>) {
          group.transfer(kind);
        } else if constexpr (std::is_same_v<Kind, Check>) {
          if (!group.has_passed(kind)) execute(team, kind);
        } else {
          execute(team, kind);
        }
      });
    }
    group.end();
  }
}

void run(const LinalgTask& task) {
  task.type.dispatch([&](auto real, auto is_complex) HWY_ATTR { run_groups<decltype(real), is_complex>(task); });
}

}  // namespace programs

LaneRunner lane_runner() { return {sizeof(programs::Pack<float>), programs::run}; }
#else
LaneRunner lane_runner() { return {}; }
#endif

}  // namespace haarflow::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
