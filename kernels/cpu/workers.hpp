#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "kernels/api/thread_pool.hpp"
#include "kernels/common/structured.hpp"
#include "kernels/cpu/engine.hpp"

namespace haarflow::cpu {

/// What a CPU back end runs on.
struct Context {
  ThreadPool& pool;
  VectorCode code;
  bool force_blas;
};

/// The Team of a StructuredRotation on one thread.
struct LoneThread {
  static constexpr int kStrip = 64;
  static constexpr int rank = 0;
  static constexpr int size = 1;
  static void sync() {}
};

/// Writes one structured rotation for each stream, one after another. They are real, so T is double.
template <class T>
void draw_structured(Group group, Index reflections, std::uint64_t seed, std::span<const StreamId> ids, Index dim,
                     T* out) {
  if constexpr (!kIsComplex<T>) {
    std::vector<double> scratch(structured_scratch(dim));
    std::vector<int> order(dim);
    for (const StreamId id : ids) {
      StructuredRotation(LoneThread(), seed, id, static_cast<int>(dim), out, scratch.data(), order.data())
          .draw(group, reflections);
      out += dim * dim;
    }
  }
}

/// An engine for each thread, for matrices of one size. Which engine depends on nothing but that size and the
/// instruction set, so neither do the bits of a result.
template <class T>
class Workers {
 public:
  Workers(const Context& context, Index dim)
      : context_(context),
        dim_(dim),
        in_lanes_(!context.force_blas && dim * dim * kParts<T> * context.code.lanes <= kMaxLaneDoubles),
        engines_(context.pool.size()) {}

  /// The most matrices in a group.
  Index width() const { return in_lanes_ ? context_.code.lanes : 1; }

  /// Workspace for a group's Factors whose first triangle has `split` rows; a multiple of 64.
  Index factor_bytes(Index split) const {
    Index cells = 0;
    for (const Index n : {split, dim_ - split}) cells += in_lanes_ ? n * (n + 2 * context_.code.tile) : 2 * n * n;
    return round_up(cells * width() * Index{sizeof(T)}, 64);
  }

  /// The most that one engine allocates.
  Index scratch_bytes(bool bounds) const {
    const Index padded = dim_ + 2 * context_.code.tile * (in_lanes_ ? 1 : context_.code.lanes);
    const Index squares = in_lanes_ ? (bounds ? 9 : 6) : (bounds ? 6 : 5);
    const Index work_per_row = in_lanes_ ? 32 : (bounds ? 320 : 160);
    return padded * (squares * padded + work_per_row) * width() * Index{sizeof(T)};
  }

  /// Calls `body(engine, worker, first, count)` for each group of `items` items, on all threads. The number of
  /// tasks is enough to end together, and few enough that tiny groups share no cache lines.
  template <class Body>
  void for_each_group(Index items, const Body& body) {
    constexpr Index kTasksPerThread = 64;
    const Index groups = ceil_div(items, width());
    const Index task_items = std::max<Index>(groups / (kTasksPerThread * context_.pool.size()), 1) * width();
    const auto run = [&](Index task, int worker) {
      const Index end = std::min(items, (task + 1) * task_items);
      for (Index first = task * task_items; first < end; first += width()) {
        body(engine(worker), worker, first, std::min(width(), end - first));
      }
    };
    context_.pool.parallel_for(ceil_div(items, task_items), run);
  }

  void haar(const HaarArgs<T>& args) {
    for_each_group(args.count, [&](Engine<T>& engine, int /*worker*/, Index first, Index count) {
      std::array<StreamId, kMaxWidth> ids{};
      for (Index i = 0; i < count; ++i) ids[i] = args.range.id(first + i);
      T* const out = args.rotations.data + first * dim_ * dim_;
      if (!is_structured(args.group)) return engine.haar(args.group, args.seed, std::span(ids).first(count), out);
      draw_structured(args.group, args.reflections, args.seed, std::span(ids).first(count), dim_, out);
    });
  }

 private:
  /// A group's matrix past this size leaves the caches, and a row in each lane is as fast.
  static constexpr Index kMaxLaneDoubles = Index{4} * 256 * 256;

  Engine<T>& engine(int worker) {
    std::unique_ptr<Engine<T>>& slot = engines_[worker];
    if (slot) return *slot;
    const auto& make = std::get<Makers<T>>(context_.code.makers);
    slot = in_lanes_ ? make.lane_engine(dim_) : make_large_engine(dim_, make.strip_kernels(dim_));
    return *slot;
  }

  const Context& context_;
  Index dim_;
  bool in_lanes_;
  std::vector<std::unique_ptr<Engine<T>>> engines_;
};

/// The workers of the last call, with their scratch memory, for the next one of that size.
template <class T>
class KeptWorkers {
 public:
  explicit KeptWorkers(const Context& context) : context_(context) {}

  Workers<T>& of_size(Index dim) {
    if (dim != dim_) workers_ = std::make_unique<Workers<T>>(context_, dim);
    dim_ = dim;
    return *workers_;
  }

  void forget() { dim_ = -1; }

 private:
  const Context& context_;
  Index dim_ = -1;
  std::unique_ptr<Workers<T>> workers_;
};

}  // namespace haarflow::cpu
