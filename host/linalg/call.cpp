#include "host/linalg/call.hpp"

#include "host/core/first_use.hpp"

namespace haarflow::linalg {
namespace {

/// A large trial has about so many entries: a card then takes the kernels that it takes at any larger size.
constexpr Index kTrialEntries = Index{600} * 600;

template <class Kind>
bool has_step(const Program& program) {
  return std::ranges::any_of(program, [](const Step& step) { return step.get_if<Kind>() != nullptr; });
}

/// Trial matrices that suit the program, and if they are small one more that is not finite.
template <class Real>
std::vector<Real> trial_input(const Program& program, Shape shape, int parts, Index count) {
  std::vector<Real> numbers;
  numbers.reserve(count * shape.size() * parts);
  const bool is_triangle = has_step<Proximal>(program);

  const bool has_pivots = has_step<Eliminate>(program);
  for (Index n = 0; n < count * shape.size(); ++n) {
    const Index item = n / shape.size(), i = n / shape.cols % shape.rows, j = n % shape.cols;
    Complex entry = trial_entry(std::max(shape.rows, shape.cols), item, has_pivots ? shape.rows - 1 - i : i, j);
    if (is_triangle && j > i) entry = 0;
    if (item > 0 && item + 1 == count) entry = kNaN;
    numbers.push_back(static_cast<Real>(entry.re));
    if (parts == 2) numbers.push_back(static_cast<Real>(entry.im));
  }
  return numbers;
}

template <class Real>
std::vector<Reading> try_program(Backend& backend, ScalarType type, const Builder& built, int inputs) {
  constexpr double kTolerance = sizeof(Real) == sizeof(double) ? 1e-9 : 2e-4;
  const Index items = trial_count(built.program().length);
  const Buffer<std::int32_t> status(backend, items > 1 ? items + 1 : 1);
  Batch batch = {.count = status.size(), .arrays = {}, .status = status.data()};
  std::vector<Buffer<Real>> reals(built.shapes().size());
  std::vector<Buffer<std::int32_t>> wholes(reals.size());
  for (int place = 0; const Shape shape : built.shapes()) {
    const int parts = shape.element == Shape::kNumber ? type.parts() : 1;
    if (place < inputs) {
      reals[place] = {backend, trial_input<Real>(built.program(), shape, parts, batch.count)};
    } else if (shape.element == Shape::kWhole) {
      wholes[place] = {backend, batch.count * shape.size()};
    } else {
      reals[place] = {backend, batch.count * shape.size() * parts};
    }
    void* const data = shape.element == Shape::kWhole ? static_cast<void*>(wholes[place].data()) : reals[place].data();
    batch.arrays[place++] = {data, shape.cols, shape.size()};
  }
  backend.linalg().run(type, built.program(), batch);
  std::vector<Reading> readings = {{doubles_of(status.read())}};
  for (std::size_t place = inputs; place < reals.size(); ++place) {
    readings.push_back({doubles_of(reals[place].read()), kTolerance, kTolerance});
    // No library promises the signs of Q and R.
    if (has_step<Qr>(built.program()) && !has_step<Svd>(built.program())) {
      for (double& x : readings.back().values) x = std::abs(x);
    }
    readings.push_back({doubles_of(wholes[place].read())});
  }
  return readings;
}

/// One of the caller's arrays on its way between the host and a card, where its items lie without gaps.
class Staged {
 public:
  Staged(Backend& backend, const Operand& given, Shape shape, Index element_bytes, std::byte* staging)
      : backend_(backend), given_(given), shape_(shape), element_bytes_(element_bytes), staging_(staging) {}

  Operand operand() const { return {staging_, shape_.cols, given_.stride == 0 ? 0 : shape_.size()}; }

  void copy_in(Index first, Index count) {
    count = given_.stride == 0 ? 1 : count;
    if (shape_.size() == 0) return;
    if (has_gaps())
      for_each_row(first, count,
                   [](std::byte* given, std::byte* packed, Index bytes) { std::memcpy(packed, given, bytes); });
    backend_.copy_in(staging_, has_gaps() ? packed_.data() : item(first), bytes(count));
  }

  void copy_out(Index first, Index count) {
    if (shape_.size() == 0) return;
    if (!has_gaps()) return backend_.copy_out(item(first), staging_, bytes(count));
    packed_.resize(bytes(count));
    backend_.copy_out(packed_.data(), staging_, bytes(count));
    backend_.wait();
    for_each_row(first, count,
                 [](std::byte* given, std::byte* packed, Index bytes) { std::memcpy(given, packed, bytes); });
  }

 private:
  bool has_gaps() const {
    return given_.leading != shape_.cols || (given_.stride != shape_.size() && given_.stride != 0);
  }
  Index bytes(Index count) const { return count * shape_.size() * element_bytes_; }
  std::byte* item(Index index) const {
    return static_cast<std::byte*>(given_.data) + index * given_.stride * element_bytes_;
  }

  template <class Move>
  void for_each_row(Index first, Index count, const Move& move) {
    packed_.resize(bytes(count));
    for (Index row = 0; row < count * shape_.rows; ++row) {
      move(item(first + row / shape_.rows) + row % shape_.rows * given_.leading * element_bytes_,
           &packed_[row * shape_.cols * element_bytes_], shape_.cols * element_bytes_);
    }
  }

  Backend& backend_;
  Operand given_;
  Shape shape_;
  Index element_bytes_;
  std::byte* staging_;
  std::vector<std::byte> packed_;
};

/// Strides with their defaults, and the elements from a matrix's first to its last.
struct Spacing {
  Index leading, stride, extent;

  Spacing(const CallerArrays& arrays, std::string_view name, Strides given, Shape shape)
      : leading(given.leading.value_or(shape.cols)), stride(0), extent(0) {
    constexpr Index kFarthest = Index{1} << 36;  // Times any count of rows, this cannot overflow.
    if (leading < shape.cols || leading > kFarthest)
      arrays.refuse("{} has the leading dimension {}, but needs one from {} to 2^36", name, leading, shape.cols);
    stride = given.stride.value_or(shape.rows * leading);
    if (stride < 0) arrays.refuse("{} has the stride {}, but needs at least 0", name, stride);
    if (shape.size() > 0) extent = (shape.rows - 1) * leading + shape.cols;
  }
};

}  // namespace

Call::Call(Device& device, std::string_view function, ScalarType type, Memory memory, const BatchOptions& options)
    : device_(type.is_double ? device_for(device, memory) : device),
      function_(function),
      type_(type),
      arrays_(device_, function, options.stream),
      builder_(function, type, options) {}

Call& Call::input(Array array, Shape shape, std::optional<Index> count) {
  if (shape.rows < 0 || shape.cols < 0)
    arrays_.refuse("{} is {} x {}, but no size may be negative", array.name, shape.rows, shape.cols);
  if (shape.rows > kMaxEntries || shape.cols > kMaxEntries || shape.size() > kMaxEntries)
    builder_.refuse_size(shape.rows, shape.cols);
  const Spacing spacing(arrays_, array.name, array.strides, shape);
  if (count) {
    if (*count < 0) arrays_.refuse("{} has the count {}, which must not be negative", array.name, *count);
  } else if (spacing.extent == 0 || spacing.stride == 0) {
    arrays_.refuse("{} has empty matrices or a stride of 0, so its size tells no count; give one", array.name);
  } else {
    count = array.size < spacing.extent ? 0 : (array.size - spacing.extent) / spacing.stride + 1;
    if (array.size < 0 || (spacing.stride >= spacing.extent && ceil_div(array.size, spacing.stride) != *count)) {
      arrays_.refuse("{} has {} elements, which is no whole number of {} x {} matrices", array.name, array.size,
                     shape.rows, shape.cols);
    }
  }
  array.count = *count;
  if (count_ != 1 && array.count != 1 && array.count != count_)
    arrays_.refuse("{} has {} matrices and {} has {}; give as many, or one", given_[0].name, count_, array.name,
                   array.count);
  if (array.count != 1) count_ = array.count;
  given_[arrays_given_++] = array;
  builder_.add_input(shape);
  ++inputs_;
  return *this;
}

Operand Call::checked_operand(int place) {
  const Array& array = given_[place];
  const Shape shape = builder_.shapes()[place];
  const bool is_input = place < inputs_;
  const Index count = is_input ? array.count : count_;
  const Spacing spacing(arrays_, array.name, array.strides, shape);
  if (!is_input && count > 1 && spacing.stride < spacing.extent)
    arrays_.refuse("{} has the stride {}, but needs at least {}", array.name, spacing.stride, spacing.extent);
  arrays_.add({.name = array.name,
               .data = static_cast<const std::byte*>(array.data),
               .size = array.size,
               .element_bytes = shape.element_bytes(type_),
               .alignment = shape.element == Shape::kWhole ? Index{alignof(std::int32_t)} : type_.real_bytes(),
               .memory = array.memory,
               .is_input = is_input},
              {count, shape.rows, shape.cols}, spacing.stride, spacing.extent);
  if (spacing.extent == 0) return {nullptr, shape.cols, 0};
  return {array.data, spacing.leading, count < count_ ? 0 : spacing.stride};
}

void Call::run(const Monitor& monitor, const Recipe& recipe, const Recipe& trial) {
  recipe(builder_);
  Batch all = {.count = count_, .total = count_, .arrays = {}};
  for (int place = 0; place < std::ssize(builder_.shapes()); ++place) all.arrays[place] = checked_operand(place);
  if (const auto& status = builder_.options().status) {
    arrays_.add("status", *status, {count_});
    all.status = status->data;
  }
  if (count_ == 0) return;
  arrays_.in_order([&] {
    if (is_card(device_.parts())) check_card(trial ? trial : recipe, monitor);
    run_chunks(all, monitor);
  });
  if (bad_items_ == 0) return;
  const std::string others = bad_items_ > 1 ? fmt::format(" ({} of {} are bad)", bad_items_, count_) : "";
  arrays_.refuse("item {} {}{}", first_bad_, describe_status(first_status_), others);
}

void Call::check_card(const Recipe& trial, const Monitor& monitor) const {
  const std::span<const Shape> inputs = builder_.shapes().first(inputs_);
  // Sizes that share their powers of two share a trial, so that a loop over many takes few.
  const auto most = [](Index size) { return std::bit_ceil<std::uint64_t>(size); };
  const std::string kernels =
      fmt::format("{} of {} matrices of up to {} x {} in {} precision, by {} steps on up to {} numbers", function_,
                  type_.is_complex ? "complex" : "real", most(inputs[0].rows), most(inputs[0].cols),
                  type_.is_double ? "double" : "single", builder_.program().size, most(builder_.program().cells));
  const auto attempt = [&](Backend& backend) {
    Index longest = builder_.program().length;
    const auto cut = [&](Shape shape) { return Shape{std::min(shape.rows, longest), std::min(shape.cols, longest)}; };
    while (std::ranges::any_of(inputs, [&](Shape shape) { return cut(shape).size() > kTrialEntries; }))
      longest -= longest / 8;
    BatchOptions options = {.active = builder_.options().active, .uplo = builder_.options().uplo};
    if (options.active && longest < inputs[0].rows) options.active.reset();
    Builder built(function_, type_, options);
    for (const Shape shape : inputs) built.add_input(cut(shape));
    trial(built);
    return (type_.is_double ? try_program<double> : try_program<float>)(backend, type_, built, inputs_);
  };
  check_first_use(device_.parts(), kernels, attempt, monitor);
}

/// Arrays on the host go through a card's staging memory, and so does a status that the caller does not keep.
void Call::run_chunks(const Batch& all, const Monitor& monitor) {
  constexpr Index kAlignment = 256;
  Backend& backend = *device_.parts().backend;
  const std::span<const Shape> shapes = builder_.shapes();
  const Index largest = std::ranges::max(shapes, {}, &Shape::size).size();
  const Index capacity = std::min(count_, arrays_.chunk_size(std::max<Index>(largest, 1), type_.bytes()));
  const bool is_staged = arrays_.are_staged();
  const auto room = [&](Shape shape) {
    return is_staged ? round_up(capacity * shape.size() * shape.element_bytes(type_), kAlignment) : 0;
  };
  Index bytes = is_staged || all.status == nullptr ? capacity * Index{sizeof(std::int32_t)} : 0;
  for (const Shape shape : shapes) bytes += room(shape);
  auto* staging = arrays_.staging<std::byte>(bytes);
  std::vector<Staged> staged;
  for (std::size_t place = 0; is_staged && place < shapes.size(); staging += room(shapes[place++]))
    staged.emplace_back(backend, all.arrays[place], shapes[place], shapes[place].element_bytes(type_), staging);
  std::vector<std::int32_t> fetched(all.status == nullptr && !backend.shares_host_memory() ? capacity : 0);

  for (Index first = 0; first < count_; first += capacity) {
    report(monitor, {"matrices", first, count_});
    Batch chunk = all;
    chunk.count = std::min(capacity, count_ - first);
    chunk.status = staging != nullptr ? reinterpret_cast<std::int32_t*>(staging) : all.status + first;
    for (int place = 0; place < std::ssize(shapes); ++place) {
      Operand& array = chunk.arrays[place];
      array.data = static_cast<std::byte*>(array.data) + first * array.stride * shapes[place].element_bytes(type_);
      if (is_staged) array = staged[place].operand();
      if (is_staged && place < inputs_) staged[place].copy_in(first, chunk.count);
    }
    backend.linalg().run(type_, builder_.program(), chunk);
    for (std::size_t place = inputs_; place < staged.size(); ++place) staged[place].copy_out(first, chunk.count);
    if (staging == nullptr) continue;
    std::int32_t* const status = all.status != nullptr ? all.status + first
                                 : fetched.empty()     ? chunk.status
                                                       : fetched.data();
    if (status != chunk.status) backend.copy_out(status, chunk.status, chunk.count * Index{sizeof *status});
    backend.wait();
    if (all.status == nullptr) count_bad_items({status, static_cast<std::size_t>(chunk.count)}, first);
  }
  report(monitor, {"matrices", count_, count_});
}

void Call::count_bad_items(std::span<const std::int32_t> status, Index first) {
  if (std::reduce(status.begin(), status.end(), 0, std::bit_or()) == kStatusGood) return;
  for (Index i = 0; i < std::ssize(status); ++i) {
    if (status[i] == kStatusGood || bad_items_++ > 0) continue;
    first_bad_ = first + i;
    first_status_ = status[i];
  }
}

}  // namespace haarflow::linalg
