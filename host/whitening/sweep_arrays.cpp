#include "host/whitening/sweep_folder.hpp"

namespace haarflow {

bool KeptArray::read(const Ranges& trajectories,
                     const std::function<void(Index input, Index word, std::span<const double>)>& take) const {
  constexpr Index kPiece = 1 << 14;
  const Index inputs = layout.shape[0];
  const Index start = std::ssize(layout.preamble());
  std::vector<double> piece(kPiece);
  for (const Range range : trajectories.parts()) {
    // The trajectories of one input lie together.
    for (Index first = range.first; first < std::min(range.end, range.first + inputs); ++first) {
      const Index input = first % inputs;
      const Index begin = (first / inputs - rotations.first) * words_each();
      const Index end = begin + ceil_div(range.end - first, inputs) * words_each();
      for (Index word = begin; word < end; word += kPiece) {
        const std::span words = std::span(piece).first(std::min(kPiece, end - word));
        const Index place = input * layout.shape[1] * words_each() + word;
        if (!file->read_at(start + place * Index{sizeof(double)}, std::as_writable_bytes(words))) return false;
        take(input, word, words);
      }
    }
  }
  return true;
}

Index KeptArray::words_each() const {
  return std::reduce(layout.shape.begin() + 2, layout.shape.end(), Index{layout.is_complex ? 2 : 1}, std::multiplies());
}

bool KeptArray::is_whole() const {
  std::error_code error;
  const auto size = static_cast<double>(file_size(file->path(), error));
  return !error && size == static_cast<double>(layout.preamble().size()) + layout.bytes();
}

std::optional<std::uint64_t> KeptArray::sum_of(const Ranges& trajectories) const {
  std::uint64_t sum = 0;
  const auto add = [&](Index input, Index word, std::span<const double> words) {
    sum += array_sum(input * rotations.size() * words_each() + word, words);
  };
  return read(trajectories, add) ? std::optional(sum) : std::nullopt;
}

void KeptArray::copy(const Ranges& trajectories, const ArrayWriter& to, Index room) const {
  const auto write = [&](Index input, Index word, std::span<const double> words) {
    to.write(input * room * words_each() + word, words);
  };
  if (!read(trajectories, write)) fail_with("cannot read back {}; check the disk", file->path().string());
}

}  // namespace haarflow
