// The Shortcuts of programs on real matrices of a few rows, with every loop unrolled and the matrices in registers.
// Each does its program's arithmetic in the same order, so the bits are the same. It returns false, and writes nothing,
// unless every lane is plainly good; the program then runs. Include it after transfer-inl.hpp.

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name.
#define HAARFLOW_UNROLLED(i, begin, end) _Pragma("GCC unroll 64") for (int i = (begin); i < (end); ++i)

/// The numbers of a group whose items lie without gaps. A vector's length more must follow it in the array.
template <class S, int kRows, int kCols>
struct TinyMatrix {
  static constexpr int kLanes = Pack<S>::kLanes;
  static constexpr int kSize = kRows * kCols;

  Pack<S> entries[kSize];

  HWY_INLINE Pack<S>& operator()(int i, int j) { return entries[i * kCols + j]; }

  HWY_INLINE void read(const Operand& array, Index first) {
    HAARFLOW_UNROLLED(place, 0, ceil_div(kSize, kLanes)) {
      Pack<S> square[kLanes];
      prefetch(array, first, place);
      read_square(square, static_cast<const S*>(array.data) + first * kSize + start(place), kSize, kLanes * kSize);
      HAARFLOW_UNROLLED(k, place * kLanes - start(place), std::min(kLanes, kSize))
      entries[start(place) + k] = square[k];
    }
  }

  HWY_INLINE void write(const Operand& array, Index first) const {
    constexpr bool kEndsAlone = kSize > kLanes && kSize % kLanes == 1;  // One number is not worth a square.
    if constexpr (kEndsAlone) {
      S last[kLanes];
      hn::StoreU(entries[kSize - 1].lanes, PackTag<S>(), last);
      HAARFLOW_UNROLLED(k, 0, kLanes) static_cast<S*>(array.data)[(first + k + 1) * kSize - 1] = last[k];
      prefetch(array, first, kSize / kLanes);
    }
    HAARFLOW_UNROLLED(place, 0, ceil_div(kSize - kEndsAlone, kLanes)) {
      Pack<S> square[kLanes];
      HAARFLOW_UNROLLED(k, 0, kLanes) square[k] = entries[(start(place) + k) % kSize];
      prefetch(array, first, place);
      write_square(square, static_cast<S*>(array.data) + first * kSize + start(place), kSize);
    }
  }

 private:
  /// The squares jump about in a group, which hides from the processor that the groups are one stream.
  static HWY_INLINE void prefetch(const Operand& array, Index first, int place) {
    constexpr int kVector = sizeof(Pack<S>), kAhead = std::max(kSize * kVector, 2048);
    const auto group = reinterpret_cast<std::uintptr_t>(static_cast<const S*>(array.data) + first * kSize);
    HAARFLOW_UNROLLED(k, place * kLanes, std::min((place + 1) * kLanes, kSize)) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the array.
      if (k * kVector % 64 == 0) __builtin_prefetch(reinterpret_cast<const void*>(group + kAhead + k * kVector));
    }
  }

  static constexpr int start(int place) { return std::max(std::min(place * kLanes, kSize - kLanes), 0); }
};

template <class S, int kDim>
HWY_NOINLINE bool tiny_cholesky(const LinalgTask& task, Index first) {
  using Real = Pack<S>;
  TinyMatrix<S, kDim, kDim> a;
  a.read(task.batch.arrays[0], first);
  if (const auto* check = task.program.steps[1].get_if<CheckHermitian>()) {
    const Real weight(plain_weight(*check)), share(check->takes_mean != 0 ? 0.5 : 0);
    auto is_plain = weight == weight;
    HAARFLOW_UNROLLED(i, 1, kDim) {
      HAARFLOW_UNROLLED(j, 0, i) {
        const Real gap = a(j, i) - a(i, j);
        is_plain = is_plain && absolute(gap) <= weight * smaller(a(i, i), a(j, j));
        a(i, j) = add_product(a(i, j), gap, share);
      }
    }
    if (in_any_lane(!is_plain)) return false;
  }
  FiniteWatch<S> watch;
  HAARFLOW_UNROLLED(k, 0, kDim) {
    a(k, k) = root(a(k, k));
    const Real inverse = Real(1) / a(k, k);
    watch.show(a(k, k) + inverse);
    HAARFLOW_UNROLLED(i, k + 1, kDim) {
      a(i, k) = a(i, k) * inverse;
      a(k, i) = Real(0);
      HAARFLOW_UNROLLED(j, k + 1, i + 1) a(i, j) = subtract_product(a(i, j), a(i, k), a(j, k));
    }
  }
  if (watch.has_failed()) return false;
  a.write(task.batch.arrays[1], first);
  return true;
}

/// An entry that is not finite, or a pivot of 0, leaves one that is not finite on the diagonal or in the solution.
template <class S, int kDim, Shortcut kWhich>
HWY_NOINLINE bool tiny_solve(const LinalgTask& task, Index first) {
  using Real = Pack<S>;
  constexpr bool kInverts = kWhich == Shortcut::kInverse;
  constexpr bool kIsLower = kWhich == Shortcut::kLowerSolve;
  constexpr int kSides = kInverts ? kDim : 1;
  TinyMatrix<S, kDim, kDim> a;
  TinyMatrix<S, kDim, kSides> x;
  a.read(task.batch.arrays[0], first);
  if constexpr (kInverts) {
    HAARFLOW_UNROLLED(n, 0, kDim * kDim) x.entries[n] = Real(n % (kDim + 1) == 0 ? 1 : 0);
  } else {
    x.read(task.batch.arrays[1], first);
  }
  HAARFLOW_UNROLLED(k, 0, kIsLower ? 0 : kDim - 1) {
    Real best = absolute(a(k, k)), found(k);
    HAARFLOW_UNROLLED(i, k + 1, kDim) {
      found = choose(absolute(a(i, k)) > best, Real(i), found);
      best = larger(best, absolute(a(i, k)));
    }
    const bool is_in_place = kDim > 4 && !in_any_lane(found > Real(k));
    HAARFLOW_UNROLLED(i, k + 1, kDim) {
      if (is_in_place) break;
      const auto swaps = found == Real(i);
      HAARFLOW_UNROLLED(j, k, kDim + kSides) {
        Real& upper = j < kDim ? a(k, j) : x(k, j - kDim);
        Real& lower = j < kDim ? a(i, j) : x(i, j - kDim);
        const Real top = upper;
        upper = choose(swaps, lower, top);
        lower = choose(swaps, top, lower);
      }
    }
    HAARFLOW_UNROLLED(i, k + 1, kDim) {
      const Real multiplier = a(i, k) / a(k, k);
      HAARFLOW_UNROLLED(j, k + 1, kDim) a(i, j) = a(i, j) - rounded_product(multiplier, a(k, j));
      HAARFLOW_UNROLLED(j, 0, kSides) x(i, j) = x(i, j) - rounded_product(multiplier, x(k, j));
    }
  }
  FiniteWatch<S> watch;
  HAARFLOW_UNROLLED(n, 0, kDim) {
    const int k = kIsLower ? n : kDim - 1 - n;
    watch.show(a(k, k));
    HAARFLOW_UNROLLED(j, 0, kSides) {
      watch.show(x(k, j) = x(k, j) / a(k, k));
      HAARFLOW_UNROLLED(i, kIsLower ? k + 1 : 0, kIsLower ? kDim : k)
      x(i, j) = subtract_product(x(i, j), a(i, k), x(k, j));
    }
  }
  if (watch.has_failed()) return false;
  x.write(task.batch.arrays[kInverts ? 1 : 2], first);
  return true;
}

/// Applies the reflector that column k of V holds to the columns right of it in C.
template <class S, int kDim>
HWY_INLINE void tiny_reflect(TinyMatrix<S, kDim, kDim>& v, Pack<S> tau, TinyMatrix<S, kDim, kDim>& c, int k) {
  HAARFLOW_UNROLLED(j, k + 1, kDim) {
    Pack<S> w = c(k, j);
    HAARFLOW_UNROLLED(i, k + 1, kDim) w = add_product(w, v(i, k), c(i, j));
    w = w * tau;
    c(k, j) = c(k, j) - w;
    HAARFLOW_UNROLLED(i, k + 1, kDim) c(i, j) = subtract_product(c(i, j), v(i, k), w);
  }
}

template <class S, int kDim>
HWY_NOINLINE bool tiny_qr(const LinalgTask& task, Index first) {
  using Real = Pack<S>;
  const Real zero(0), one(1);
  TinyMatrix<S, kDim, kDim> r, v;
  r.read(task.batch.arrays[0], first);
  Real tau[kDim];
  auto is_plain = zero == zero;
  FiniteWatch<S> watch;
  HAARFLOW_UNROLLED(k, 0, kDim - 1) {
    Real sums[2] = {zero, zero};
    HAARFLOW_UNROLLED(i, k + 1, kDim) sums[i % 2] = add_product(sums[i % 2], r(i, k), r(i, k));
    const Real squares = sums[0] + sums[1], total = add_product(squares, r(k, k), r(k, k));
    is_plain = is_plain && squares > Real(kLeastSquares<Real>) && total < Real(1 / kLeastSquares<Real>);
    const Real beta = -with_sign(root(total), r(k, k)), gap = r(k, k) - beta, inverse = one / gap;
    tau[k] = gap * (-one / beta);
    r(k, k) = beta;
    HAARFLOW_UNROLLED(i, k + 1, kDim) {
      v(i, k) = r(i, k) * inverse;
      r(i, k) = zero;
    }
    tiny_reflect(v, tau[k], r, k);
  }
  HAARFLOW_UNROLLED(i, 0, kDim) watch.show(r(i, kDim - 1));
  if (in_any_lane(!is_plain) || watch.has_failed()) return false;
  r.write(task.batch.arrays[1], first);
  if (task.program.shortcut == Shortcut::kR) return true;

  TinyMatrix<S, kDim, kDim> q;
  HAARFLOW_UNROLLED(n, 0, kDim * kDim) q.entries[n] = n % (kDim + 1) == 0 ? one : zero;
  HAARFLOW_UNROLLED(n, 2, kDim + 1) {
    const int k = kDim - n;
    tiny_reflect(v, tau[k], q, k);
    q(k, k) = one - tau[k];
    HAARFLOW_UNROLLED(i, k + 1, kDim) q(i, k) = subtract_product(zero, v(i, k), tau[k]);
  }
  q.write(task.batch.arrays[2], first);
  return true;
}

#undef HAARFLOW_UNROLLED

using TinyKernel = bool (*)(const LinalgTask&, Index first);

/// Null if there is none for this program.
template <class S, int kDim = kLargestShortcut>
TinyKernel tiny_kernel(const Program& program) {
  constexpr int kLargestWithTwoMatrices = 6;  // Beyond it the programs are as fast.
  if constexpr (kDim >= 2) {
    if (program.side != kDim) return tiny_kernel<S, kDim - 1>(program);
    if (program.shortcut == Shortcut::kCholesky) return tiny_cholesky<S, kDim>;
    if (program.shortcut == Shortcut::kSolve) return tiny_solve<S, kDim, Shortcut::kSolve>;
    if (program.shortcut == Shortcut::kLowerSolve) return tiny_solve<S, kDim, Shortcut::kLowerSolve>;
    if constexpr (kDim <= kLargestWithTwoMatrices) {
      if (program.shortcut == Shortcut::kQr || program.shortcut == Shortcut::kR) return tiny_qr<S, kDim>;
      if (program.shortcut == Shortcut::kInverse) return tiny_solve<S, kDim, Shortcut::kInverse>;
    }
  }
  return nullptr;
}
