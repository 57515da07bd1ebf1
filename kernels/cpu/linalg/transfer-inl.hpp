// Between the caller's matrices and the lanes, a square of lanes x lanes real numbers at a time. Include it after
// pack-inl.hpp.

/// square[k] gets number k from `from` on, of items that lie `stride` apart. Lanes past the offset `last` repeat it.
template <class S>
HWY_INLINE void read_square(Pack<S> (&square)[Pack<S>::kLanes], const S* from, Index stride, Index last) {
#pragma GCC unroll 16
  for (int k = 0; k < Pack<S>::kLanes; ++k) square[k] = hn::LoadU(PackTag<S>(), from + std::min(k * stride, last));
  transpose(square);
}

/// The items are written in order. It destroys the square.
template <class S>
HWY_INLINE void write_square(Pack<S> (&square)[Pack<S>::kLanes], S* to, Index stride) {
  transpose(square);
#pragma GCC unroll 16
  for (int k = 0; k < Pack<S>::kLanes; ++k) hn::StoreU(square[k].lanes, PackTag<S>(), to + k * stride);
}

/// Tells whether all that it was shown is finite.
template <class S>
struct FiniteWatch {
  Pack<S> sum;

  HWY_INLINE FiniteWatch() : sum(0) {}

  HWY_INLINE void show(Pack<S> x) { sum = add_product(sum, x, Pack<S>(0)); }
  HWY_INLINE bool has_failed() const { return in_any_lane(!(sum == Pack<S>(0))); }
};

/// One Read or Write, prepared for all groups of a task.
template <class S>
class Transfer {
 public:
  static constexpr int kLanes = Pack<S>::kLanes;

  /// `a` has `parts` Packs in an entry, and its offset counts Packs. What lies outside `part` goes with Pack `spare`,
  /// or is not read.
  Transfer(const LinalgTask& task, const Operand& array, Block a, int parts, Part part, int spare, bool writes)
      : data_(static_cast<S*>(array.data)), leading_(array.leading * parts), stride_(array.stride * parts) {
    const bool is_one_run = array.leading == a.cols || a.rows == 1;
    runs_ = a.rows == 0 || a.cols == 0 ? 0 : is_one_run ? 1 : a.rows;
    length_ = Index{is_one_run ? a.rows : 1} * a.cols * parts;
    if (runs_ == 0) return;
    places_.reserve(runs_ * length_ + kLanes);
    for (int i = 0; i < a.rows; ++i) {
      for (int j = 0; j < a.cols; ++j) {
        const bool is_in = i >= first_row(part, j) && i < end_row(part, j, a.rows);
        for (int k = 0; k < parts; ++k)
          places_.push_back(is_in ? a.offset + (i * a.down + j * a.right) * parts + k : spare);
      }
    }
    places_.resize(places_.size() + kLanes, spare);
    // A run shorter than a vector is moved with what follows it, if that is the task's own and yet to be written.
    whole_vectors_end_ = length_ >= kLanes    ? task.end
                         : packed_bytes() > 0 ? task.end - ceil_div(kLanes, length_) + 1
                                              : 0;
    if (task.first + (writes ? kLanes : 1) > whole_vectors_end_) return;

    // Where every item starts at the same place in a vector, a long run is worth one more square to align the others.
    const bool aligns = runs_ == 1 && stride_ % kLanes == 0 && length_ >= 8 * kLanes;
    const Index skew = aligns ? reinterpret_cast<std::uintptr_t>(data_) / sizeof(S) % kLanes : 0;
    squares_.reserve(runs_ * (length_ / kLanes + 2));
    for (Index run = 0; run < runs_; ++run) {
      for (Index at = -skew; at < length_; at += kLanes) {
        const Index start = std::max<Index>(std::min(at, length_ - kLanes), 0);
        const int* const places = &places_[run * length_ + start];
        if (writes || std::count(places, places + kLanes, spare) < kLanes)
          squares_.push_back({run * leading_ + start, places});
      }
    }
  }

  /// Spare lanes repeat the last item. Returns true if it has seen that every number is finite.
  HWY_INLINE bool read(Pack<S>* packs, Index first, Index count) const {
    if (first + count > whole_vectors_end_) {
      one_by_one<false>(packs, first, count);
      return false;
    }
    FiniteWatch<S> watch;
    const Index stride = stride_;
    const S* const from = item(first);
    for (const Square own : squares_) {
      Pack<S> square[kLanes];
      read_square(square, from + own.offset, stride, (count - 1) * stride);
      Pack<S> sum = square[0];
#pragma GCC unroll 16
      for (int k = 1; k < kLanes; ++k) sum = sum + square[k];
      watch.show(sum);
#pragma GCC unroll 16
      for (int k = 0; k < kLanes; ++k) packs[own.places[k]] = square[k];
    }
    return !watch.has_failed();
  }

  HWY_INLINE void write(Pack<S>* packs, Index first, Index count) const {
    if (count < kLanes || first + count > whole_vectors_end_) return one_by_one<true>(packs, first, count);
    const Index stride = stride_;
    S* const to = item(first);
    for (const Square own : squares_) {
      Pack<S> square[kLanes];
#pragma GCC unroll 16
      for (int k = 0; k < kLanes; ++k) square[k] = packs[own.places[k]];
      write_square(square, to + own.offset, stride);
    }
  }

  void fill_nan(Index index) const {
    for (Index run = 0; run < runs_; ++run) std::fill_n(item(index) + run * leading_, length_, S(kNaN));
  }

  S* item(Index index) const { return data_ + index * stride_; }
  /// Of an item, or 0 if they do not follow each other without gaps.
  Index packed_bytes() const { return runs_ == 1 && stride_ == length_ ? length_ * Index{sizeof(S)} : 0; }

 private:
  struct Square {
    Index offset;  ///< In an item.
    const int* places;
  };

  template <bool kWrites>
  HWY_NOINLINE void one_by_one(Pack<S>* packs, Index first, Index count) const {
    for (Index run = 0; run < runs_; ++run) {
      for (Index at = 0; at < length_; ++at) {
        S* const given = item(first) + run * leading_ + at;
        Pack<S>& pack = packs[places_[run * length_ + at]];
        if constexpr (!kWrites) pack = Pack<S>(given[(count - 1) * stride_]);
        for (Index lane = 0; lane < (kWrites ? count : count - 1); ++lane) {
          S& cell = reinterpret_cast<S*>(&pack)[lane];
          (kWrites ? given[lane * stride_] : cell) = kWrites ? cell : given[lane * stride_];
        }
      }
    }
  }

  S* data_;
  Index leading_;
  Index stride_;
  Index runs_;    ///< Of consecutive numbers in an item: one, or one for each row.
  Index length_;  ///< Of a run.
  Index whole_vectors_end_ = 0;
  std::vector<int> places_;  ///< The Pack of each number of an item, in the caller's order.
  std::vector<Square> squares_;
};
