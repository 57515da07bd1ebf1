// Times whole calls of haarflow/batched.hpp beside MKL's compact routines with their packing, on one thread.
// Usage: mkl_compact LIBMKL_RT [D...]. `scripts/compare mkl` starts it.
//
// MKL checks no input, and its LU does not pivot, so the matrices are diagonally dominant. It gets the best of its
// vector formats, of both layouts where either gives the result, and of several counts of matrices to pack at a time.
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <haarflow/haarflow.hpp>
#include <memory>
#include <random>
#include <stdexcept>
#include <vector>

/// MKL asks the function that this returns whether the processor is Intel's. On any other it would run its code for
/// SSE2.
extern "C" [[gnu::visibility("default")]] int (*mkl_serv_get_cpu_true())() {
  return [] { return 1; };
}

namespace {

using Index = std::int64_t;

// The values of mkl_types.h.
enum : int { kRowMajor = 101, kColumnMajor, kPlain = 111, kUpper = 121, kLower, kNonUnit = 131, kUnit, kLeft = 141 };
enum : int { kSse = 181, kAvx, kAvx512 };

void* library = nullptr;

template <class T, class... Arguments>
void mkl(const char* routine, void*& function, Arguments... arguments) {
  if (function == nullptr)
    function = dlsym(library, (std::string(sizeof(T) == 4 ? "mkl_s" : "mkl_d") + routine + "_compact").c_str());
  if (function == nullptr) throw std::runtime_error(std::string("MKL lacks ") + routine);
  reinterpret_cast<void (*)(Arguments...)>(function)(arguments...);
}

double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct Plan {
  int layout, format, chunk;
};

template <class T>
class Case {
 public:
  Case(std::string_view operation, int dim)
      : operation_(operation),
        n_(dim),
        count_((1 << 21) / (dim * dim)),
        cols_(operation.starts_with("solve") ? 1 : dim),
        a_(Index{count_} * n_ * n_),
        b_(Index{count_} * n_),
        ours_(Index{count_} * n_ * cols_),
        theirs_(ours_),
        packed_(3 * (kLongestChunk + 1) * (n_ * n_ + 64)) {
    std::mt19937 random;
    std::uniform_real_distribution<T> uniform(-1, 1);
    for (T& x : b_) x = uniform(random);
    for (Index row = 0; row < Index{count_} * n_; ++row) {
      T* const matrix = &a_[row / n_ * n_ * n_];
      const Index i = row % n_;
      for (Index j = 0; j <= i; ++j) matrix[j * n_ + i] = matrix[i * n_ + j] = uniform(random) + (i == j ? n_ + 1 : 0);
    }
    for (Index item = 0; item < count_; ++item) {
      a_items_.push_back(&a_[item * n_ * n_]);
      b_items_.push_back(&b_[item * n_]);
      results_.push_back(&theirs_[item * n_ * cols_]);
    }
  }

  /// MKL's time over ours: medians of runs that take turns.
  double ratio(haarflow::Device& device) {
    run_ours(device);
    const Plan plan = best_plan();
    std::vector<double> ours, theirs;
    for (int run = 0; run < 11; ++run) {
      ours.push_back(seconds_of([&] { run_ours(device); }));
      theirs.push_back(seconds_of([&] { run_theirs(plan); }));
    }
    std::ranges::sort(ours);
    std::ranges::sort(theirs);
    return theirs[theirs.size() / 2] / ours[ours.size() / 2];
  }

 private:
  static constexpr int kLongestChunk = 512;

  /// MKL leaves other things in the triangle that we fill with zeros.
  bool results_agree() const {
    for (Index at = 0; at < std::ssize(ours_); at += 7) {
      const Index i = at / cols_ % n_, j = at % cols_;
      if ((operation_ == "cholesky" && j > i) || (operation_ == "qr" && j < i)) continue;
      if (!(std::abs(ours_[at] - theirs_[at]) <= 30 * n_ * (n_ + 1) * std::numeric_limits<T>::epsilon())) return false;
    }
    return true;
  }

  /// Among those that give our result.
  Plan best_plan() {
    Plan best = {};
    double least = 1e9;
    const bool takes_any_layout = operation_ != "qr";  // The matrices are symmetric.
    for (int layout = kRowMajor; layout <= (takes_any_layout ? kColumnMajor : kRowMajor); ++layout) {
      for (int format = kAvx; format <= (__builtin_cpu_supports("avx512f") ? kAvx512 : kAvx); ++format) {
        for (const int chunk : {8, 16, 64, kLongestChunk}) {
          const auto time = [&] { return seconds_of([&] { run_theirs({layout, format, chunk}); }); };
          const double seconds = std::min(time(), time());
          if (seconds >= least || !results_agree()) continue;
          best = {layout, format, chunk};
          least = seconds;
        }
      }
    }
    if (best.chunk == 0) throw std::runtime_error(std::string(operation_) + " differs at D = " + std::to_string(n_));
    return best;
  }

  void run_ours(haarflow::Device& device) {
    const haarflow::MatrixBatch<T> a{a_, n_}, b{b_, n_, 1};
    if (operation_ == "cholesky")
      cholesky(device, a, ours_, {.uplo = haarflow::Uplo::kLower});  // As MKL, one triangle.
    if (operation_ == "inv") inv(device, a, ours_);
    if (operation_ == "solve") solve(device, a, b, ours_);
    if (operation_ == "solve_triangular") solve_triangular(device, a, b, {}, ours_);
    if (operation_ == "qr") qr(device, a, haarflow::QrMode::kR, {}, ours_);
  }

  void run_theirs(Plan plan) {
    static void *pack, *unpack, *potrf, *getrf, *getri, *trsm, *geqrf;
    const auto [layout, format, chunk] = plan;
    const int room = kLongestChunk * (n_ * n_ + 48);
    void* first_line = packed_.data();
    std::size_t bytes = packed_.size();
    T* const a = static_cast<T*>(std::align(64, 1, first_line, bytes));
    T* const b = a + room;
    T* const work = b + room;
    const bool solves = operation_.starts_with("solve");
    const int leading = plan.layout == kRowMajor ? cols_ : n_;
    for (int first = 0, info = 0; first < count_; first += chunk) {
      const int count = std::min(chunk, count_ - first);
      const auto substitute = [&](int triangle, int diagonal) {
        mkl<T>("trsm", trsm, plan.layout, +kLeft, triangle, +kPlain, diagonal, n_, 1, T(1), a, n_, b, leading,
               plan.format, count);
      };
      mkl<T>("gepack", pack, layout, n_, n_, &a_items_[first], n_, a, n_, format, count);
      if (solves) mkl<T>("gepack", pack, layout, n_, 1, &b_items_[first], leading, b, leading, format, count);
      if (operation_ == "cholesky") {
        mkl<T>("potrf", potrf, layout, layout == kRowMajor ? +kLower : +kUpper, n_, a, n_, &info, format, count);
      } else if (operation_ == "qr") {
        mkl<T>("geqrf", geqrf, layout, n_, n_, a, n_, b, work, room, &info, format, count);
      } else if (operation_ == "solve_triangular") {
        substitute(kLower, kNonUnit);
      } else {
        mkl<T>("getrfnp", getrf, layout, n_, n_, a, n_, &info, format, count);
        if (!solves) mkl<T>("getrinp", getri, layout, n_, a, n_, work, room, &info, format, count);
        if (solves) substitute(kLower, kUnit);
        if (solves) substitute(kUpper, kNonUnit);
      }
      mkl<T>("geunpack", unpack, layout, n_, cols_, &results_[first], leading, solves ? b : a, leading, format, count);
    }
  }

  std::string_view operation_;
  int n_, count_, cols_;
  std::vector<T> a_, b_, ours_, theirs_, packed_;
  std::vector<T*> a_items_, b_items_, results_;
};

template <class T>
void print_rows(haarflow::Device& device, const std::vector<int>& dims) {
  for (const char* operation : {"cholesky", "solve", "inv", "solve_triangular", "qr"}) {
    std::printf("%-17s%-7s", operation, sizeof(T) == 4 ? "float" : "double");
    for (const int dim : dims) std::printf("%6.2f", Case<T>(operation, dim).ratio(device));
    std::printf("\n");
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  setenv("MKL_THREADING_LAYER", "sequential", 1);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (library == nullptr) throw std::runtime_error("give the path of libmkl_rt, and then any dimensions");
  std::vector<int> dims = {2, 3, 4, 5, 6, 8, 12, 16, 24, 32, 48, 64};
  if (argc > 2) dims.clear();
  for (int place = 2; place < argc; ++place) dims.push_back(std::clamp(std::stoi(argv[place]), 1, 256));
  haarflow::Device device({.backend = "cpu", .threads = 1});
  std::printf("MKL's time over ours, D=");
  for (const int dim : dims) std::printf("%6d", dim);
  std::printf("\n");
  print_rows<double>(device, dims);
  print_rows<float>(device, dims);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
