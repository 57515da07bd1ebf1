// The team of kernels/common/linalg/steps-inl.hpp on a CPU: one thread. Include it after that file.

template <class R, bool kIsComplexTeam, int kRegisterTile>
struct Thread {
  using Real = R;
  using Scalar = ScalarOf<Real>;
  using Number = std::conditional_t<kIsComplexTeam, Pair<Real>, Real>;

  static constexpr int kLanes = sizeof(Real) / sizeof(Scalar);  // NOLINT(bugprone-sizeof-expression): 1 for a double.
  static constexpr int kParts = kIsComplexTeam ? 2 : 1;
  static constexpr bool kIsAlone = true;
  static constexpr int kTile = kRegisterTile;
  static constexpr int kPanel = 8;

  Number* workspace;
  Prefetcher* prefetcher;

  HAARFLOW_INLINE static Range each(Size begin, Size end) { return {begin, end, 1}; }
  HAARFLOW_INLINE static Range rows(Size begin, Size end) { return each(begin, end); }
  HAARFLOW_INLINE static Range columns(Size begin, Size end) { return each(begin, end); }
  HAARFLOW_INLINE static bool is_first() { return true; }
  HAARFLOW_INLINE static void sync() {}
  HAARFLOW_INLINE static bool any(bool vote) { return vote; }
  HAARFLOW_INLINE static Real largest(Real x) { return x; }
  HAARFLOW_INLINE static Size spacing() { return 1; }

  HAARFLOW_INLINE Number* numbers(Size cell) const { return workspace + cell; }
  HAARFLOW_INLINE Real* reals(Size cell) const { return reinterpret_cast<Real*>(workspace + cell); }
  HAARFLOW_INLINE Item<Scalar> item(int lane) const {
    Scalar* const first = reinterpret_cast<Scalar*>(workspace) + lane;
    return {first, first, kLanes, kParts, kLanes};
  }
  HAARFLOW_INLINE void prefetch() const {
    if constexpr (kLanes > 1) (*prefetcher)();
  }
};
