// Random arrays, saved in random ways, read as they were made.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "tests/io/reader_fixture.hpp"

namespace haarflow::test {
namespace {

class ReaderProperty : public WithReader {
 protected:
  Index below(Index count) { return static_cast<Index>(random_() % count); }
  bool one_in(Index count) { return below(count) == 0; }
  std::string one_of(std::initializer_list<const char*> words) { return words.begin()[below(std::ssize(words))]; }

  std::vector<Index> random_shape() {
    std::vector<Index> shape(1 + below(4));
    for (Index& size : shape) size = 1 + below(4);
    return shape;
  }

  /// Small whole numbers, which every type holds.
  Values random_values(const std::vector<Index>& shape) {
    Values values(shape[0] * ArrayLayout{.shape = shape}.row_size());
    for (double& value : values) value = below(128);
    return values;
  }

  void expect_whole_or_refused(const std::string& bytes, const std::vector<Index>& shape, const Values& values) {
    const auto stored = [&](const std::string& content) { return one_in(3) ? gzip(content) : content; };
    const Array array = read_path(file(stored(bytes)), 1 + below(9));
    EXPECT_EQ(array.layout.shape, shape);
    EXPECT_EQ(array.values, values);
    EXPECT_TRUE(refused(stored(bytes.substr(0, 6 + below(std::ssize(bytes) - 6))), {}));
    EXPECT_TRUE(refused(stored(bytes + '\0'), {"trailing"}));
  }

 private:
  std::mt19937_64 random_{6};
};

std::string encode(const Values& values, int type, bool big_endian) {
  const auto as = [&]<class T>(T) { return bytes_of(std::vector<T>(values.begin(), values.end()), big_endian); };
  const std::string all[] = {as(std::uint8_t()), as(std::int8_t()), as(std::int16_t()),
                             as(std::int32_t()), as(float()),       as(double())};
  return all[type];
}

TEST_F(ReaderProperty, IdxReadsWholeOrIsRefused) {
  constexpr int kCodes[] = {0x08, 0x09, 0x0B, 0x0C, 0x0D, 0x0E};
  for (int trial = 0; trial < 100; ++trial) {
    const std::vector<Index> shape = random_shape();
    const Values values = random_values(shape);
    const int type = below(6);
    expect_whole_or_refused(idx(shape, encode(values, type, true), kCodes[type]), shape, values);
  }
}

TEST_F(ReaderProperty, NpyReadsWholeOrIsRefused) {
  constexpr const char* kTypes[] = {"u1", "i1", "i2", "i4", "f4", "f8"};
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<Index> shape = random_shape();
    const Values values = random_values(shape);
    const int type = below(6);
    const bool big_endian = one_in(2);
    const NpyStyle style = {fmt::format("{}{}", big_endian ? '>' : '<', kTypes[type]), one_in(2),
                            static_cast<int>(1 + below(3))};
    Values stored = values;
    for (Index i = 0; style.fortran_order && i < std::ssize(values); ++i) {
      Index place = 0;
      for (Index rest = i, axis = std::ssize(shape) - 1; axis >= 0; rest /= shape[axis--]) {
        place = place * shape[axis] + rest % shape[axis];
      }
      stored[place] = values[i];
    }
    expect_whole_or_refused(npy(shape, encode(stored, type, big_endian), style), shape, values);
  }
}

class TextProperty : public ReaderProperty {
 protected:
  struct Table {
    std::string bytes;
    Values values;
    Index columns = 0;
  };

  Table random_table(bool samples) {
    delimiter_ = one_of({",", ", ", ";", "\t", " ", "   "});
    const bool spaces = delimiter_[0] == ' ';
    end_ = one_of({"\n", "\r\n", "\r"});
    decimal_comma_ = one_in(3);
    quoted_ = one_in(5) || (decimal_comma_ && delimiter_[0] == ',');
    trailing_ = one_in(5);
    decimals_ = below(5);
    const bool header = one_in(2);
    const bool labels = header && one_in(3);
    const bool words = samples && one_in(3);

    Table table = {.bytes = {}, .values = {}, .columns = (samples ? 2 : 1) + below(4)};
    // Above trailing commas, a title with a comma would be the very text of a header with an empty column.
    const char* prose = trailing_ ? "Berlin in May" : "Berlin, May";
    if (one_in(4)) table.bytes += one_of({"Measurements", "Run 7 of the study", prose, "# 1,2;3"}) + end_;
    std::vector<std::string> cells;
    if (labels && !spaces && one_in(2)) cells.emplace_back();
    for (Index j = 0; j < table.columns + (words ? 1 : 0); ++j) cells.push_back(one_of({"x", "\"mass, 1; 2\"", "V1"}));
    if (header) table.bytes += line(cells);
    for (Index row = 0, rows = 3 + below(6); row < rows; ++row) {
      cells.clear();
      if (labels) cells.push_back(fmt::format("\"r{}\"", row));
      const bool gap = samples && row > 1 && one_in(8);
      for (Index j = 0; j < table.columns; ++j) {
        const double value = static_cast<double>(below(40'000) - 10'000) / std::pow(10, decimals_);
        if (!gap) table.values.push_back(value);
        cells.push_back(gap && j == 1 ? one_of({"NA", "nan", "?"}) : cell(value));
      }
      if (words) cells.push_back(one_of({"red", "\"a, b\"", "2024-01-31"}));
      table.bytes += line(cells);
      if (one_in(8)) table.bytes += one_of({"", "# note", delimiter_.c_str()}) + end_;
    }
    if (one_in(5)) {
      std::vector<char16_t> wide(table.bytes.begin(), table.bytes.end());
      wide.insert(wide.begin(), u'\uFEFF');
      table.bytes = bytes_of(wide, one_in(2));
    } else if (one_in(5)) {
      table.bytes.insert(0, "\xEF\xBB\xBF");
    }
    return table;
  }

  ReadOptions true_marks() const { return {.delimiter = delimiter_[0], .decimal = decimal_comma_ ? ',' : '.'}; }

 private:
  std::string cell(double value) const {
    std::string text = fmt::format("{:.{}f}", value, decimals_);
    if (decimal_comma_) std::ranges::replace(text, '.', ',');
    return quoted_ ? fmt::format("\"{}\"", text) : text;
  }

  std::string line(const std::vector<std::string>& cells) const {
    return fmt::format("{}{}{}", fmt::join(cells, delimiter_), trailing_ ? delimiter_ : "", end_);
  }

  std::string delimiter_;
  std::string end_;
  bool decimal_comma_ = false;
  bool quoted_ = false;
  bool trailing_ = false;
  int decimals_ = 0;
};

TEST_F(TextProperty, ReadsAsTheCleanTableOrNamesTheAmbiguity) {
  constexpr int kTrials = 3000;
  int ambiguous = 0;
  for (int trial = 0; trial < kTrials && !HasFailure(); ++trial) {
    const bool samples = one_in(2);
    const Table table = random_table(samples);
    SCOPED_TRACE(::testing::PrintToString(table.bytes));
    const auto expect_clean = [&](const ReadOptions& marks) {
      options = marks;
      options.samples = samples;
      options.may_be_one_column = !samples;
      const Array array = read(table.bytes);
      EXPECT_EQ(array.values, table.values);
      EXPECT_EQ(array.layout.row_size(), table.columns);
    };
    ReadOptions settled = true_marks();
    try {
      expect_clean({});
    } catch (const InvalidArgument& error) {
      // A title with a number, and as many words as there are columns, is as good as a header.
      if (mentions(error.what(), {"header or data"})) settled.header = true;
      EXPECT_TRUE(mentions(error.what(), {"could", " or ", settled.header ? "--header" : "--decimal"}));
      ++ambiguous;
    }
    EXPECT_NO_THROW(expect_clean(settled));
    warnings.clear();
  }
  EXPECT_LT(ambiguous, kTrials / 20);
}

}  // namespace
}  // namespace haarflow::test
