// The rules for tables of samples: which lines are rows, and which columns are features.
#include <random>

#include "host/run/record.hpp"
#include "tests/io/reader_fixture.hpp"

namespace haarflow::test {
namespace {

class SampleTable : public WithReader {
 protected:
  static constexpr Index kRows = 40;

  SampleTable() {
    options = {.may_be_one_column = false, .samples = true};
    for (Index i = 0; i < 3 * kRows; ++i)
      clean.push_back(std::round(std::normal_distribution(50.0, 9.0)(random) * 100) / 100);
  }

  std::string numbers(Index row, std::string_view delimiter = ",") const {
    return fmt::format("{:.2f}", fmt::join(std::span(clean).subspan(3 * row, 3), delimiter));
  }

  /// A line for each row, from its number and its three values.
  template <class Line>
  std::string rows(const Line& line) const {
    std::string text;
    for (Index i = 0; i < kRows; ++i) text += line(i, numbers(i)) + '\n';
    return text;
  }
  std::string rows() const {
    return rows([](Index, const std::string& values) { return values; });
  }

  /// The sums of the columns, divided.
  std::string sums(double divisor, int digits = 2) const {
    std::array<double, 3> totals = {};
    for (Index i = 0; i < 3 * kRows; ++i) totals[i % 3] += clean[i] / divisor;
    return fmt::format("{0:.{3}f},{1:.{3}f},{2:.{3}f}", totals[0], totals[1], totals[2], digits);
  }

  /// The second column of a table whose first is plain.
  Values column_of(std::initializer_list<const char*> cells, char delimiter = '\t') {
    std::string text = fmt::format("a{}b\n", delimiter);
    for (const char* cell : cells) text += fmt::format("7{}{}\n", delimiter, cell);
    Values values = read(text).values;
    std::erase(values, 7);
    return values;
  }

  std::mt19937_64 random{3};
  Values clean;
};

TEST_F(SampleTable, AccountsForEveryLine) {
  std::vector<std::string> notes;
  monitor.note = [&](const std::string& text) { notes.push_back(text); };
  const Array array = read(
      "Survey\n\nday,a,b,who\n2024-01-01,1.5,2,x\n# checked\n2024-01-02,,3,y\n2024-01-03,2.5,4,x\nSource: us, 2024\n");
  EXPECT_EQ(array.values, (Values{1.5, 2, 2.5, 4}));
  const RecordFields& table = array.source.table;
  EXPECT_EQ(field(table, "rows"), RecordValue(Index{2}));
  using List = std::vector<Index>;
  for (const auto& [key, list] : {std::pair{"columns", List{2, 3}},
                                  {"left_out_columns.date", {1}},
                                  {"left_out_columns.category", {4}},
                                  {"other_rows.note.first", {1, 8}},
                                  {"other_rows.blank.first", {2}},
                                  {"other_rows.header.first", {3}},
                                  {"other_rows.comment.first", {5}},
                                  {"other_rows.missing.first", {6}}}) {
    EXPECT_EQ(field(table, key), RecordValue(list)) << key;
  }
  EXPECT_EQ(field(table, "kinds"), RecordValue(std::vector<std::string>{"real", "whole"}));
  ASSERT_EQ(notes.size(), 1);
  EXPECT_TRUE(mentions(notes[0], {"used 2 row(s) of column 2, column 3", "comment: line 5"}));
  EXPECT_EQ(std::exchange(warnings, {}).size(), 5);
}

TEST_F(SampleTable, ALineOfTheTablesShapeIsNoComment) {
  options.drop = {"tag"};
  const auto tagged = [](Index i, const std::string& values) {
    return fmt::format("{}{},{}", i % 3 == 0 ? "#" : "n", i, values);
  };
  EXPECT_EQ(read("# above\ntag,a,b,c\n" + rows(tagged) + "# 3 rows, checked\n").values, clean);
}

TEST_F(SampleTable, StrayQuotesHideNoRow) {
  options.drop = {"note"};
  const auto noted = [](Index i, const std::string& values) {
    return values + (i == 5 ? ",\"big" : i == 30 ? ",5\"" : ",ok");
  };
  EXPECT_TRUE(refused("a,b,c,note\n" + rows(noted), {"line 7", "stray quote", "line 32"}));
  for (const char* note : {",\"two\nlines, 3\"", R"(,"he said \"no\", twice")", R"(,"C:\data\")", R"(,"5"" nail")"}) {
    EXPECT_EQ(read("a,b,c,note\n" + rows([&](Index, const std::string& values) { return values + note; })).values,
              clean)
        << note;
  }
}

TEST_F(SampleTable, AsksWhetherAFarFirstRowIsAHeader) {
  for (const std::string first : {"400,410,420\n", "2024,2023,2022\n", "50,1000,2000\n"}) {
    options.header = {};
    EXPECT_TRUE(refused(first + rows(), {"line 1", "header or data?"}));
    options.header = true;
    EXPECT_EQ(read(first + rows()).values, clean);
    options.header = false;
    EXPECT_EQ(read(first + rows()).values.size(), clean.size() + 3);
    EXPECT_TRUE(warned({"far from", "line 1"}));
  }
  options.header = {};
  EXPECT_EQ(read("1M,3M,1Y\n" + rows()).values, clean);
}

TEST_F(SampleTable, AsksWhetherYearsAreAHeaderThoughTheyAreNotFar) {
  EXPECT_TRUE(refused("land,2019,2020,2021\nA,395,1400,9000\nB,2100,14800,700\n", {"line 1", "header or data?"}));
  EXPECT_EQ(read("2019,2020,2021\n2001,2002,2003\n").values.size(), 6);
}

TEST_F(SampleTable, GuessesNoDecimalMarkThatTheFirstRowsDoNotShow) {
  std::string text = "a;b\n";
  for (int i = 0; i < 1100; ++i) text += "1;0\n";
  EXPECT_TRUE(refused(text + "1;2,531\n", {"line 1102", "--decimal"}));
}

TEST_F(SampleTable, NamesAFarValueAndKeepsIt) {
  clean[3 * 17 + 1] = clean[3 * 30 + 1] = -9999;
  EXPECT_EQ(read("a,b,c\n" + rows()).values, clean);
  EXPECT_TRUE(warned({"line 19 has -9999 in column 2 ('b')", "1 more"}));
  EXPECT_EQ(read(npy({kRows, 3}, bytes_of(clean))).values, clean);
  EXPECT_TRUE(warned({"row 18 has -9999"}));
}

TEST_F(SampleTable, TakesSortedAndHeavyTailedRowsAsTheyAre) {
  for (int trial = 0; trial < 60; ++trial) {
    Values sizes(20 << trial % 7);
    for (double& size : sizes) size = std::exp(std::normal_distribution(0.0, 2.0)(random));
    std::ranges::sort(sizes, std::greater());
    Values values;
    for (const double size : sizes)
      values.insert(values.end(), {size, size * std::uniform_real_distribution(1.0, 2.0)(random)});
    EXPECT_EQ(read(text_table(values, 2)).values, values);
  }
}

TEST_F(SampleTable, LeavesOutALastRowOfSumsOrLabelledMeans) {
  const std::string named =
      "name,a,b,c\n" + rows([](Index i, const std::string& values) { return fmt::format("n{},{}", i, values); });
  options.drop = {"name"};
  for (const std::string& last : {"Total," + sums(1), "," + sums(1), "Mean," + sums(kRows), "Summe," + sums(1, 0),
                                  "Overall (n = 40)," + sums(kRows)}) {
    EXPECT_EQ(read(named + last + "\n\nSource: us\n").values, clean) << last;
    EXPECT_TRUE(mentions(std::exchange(warnings, {}).back(), {"left out line 42"})) << last;
  }
  EXPECT_EQ(read(named + "n40," + sums(kRows)).values.size(), clean.size() + 3);
  EXPECT_EQ(read(named + "Total,50,50,50").values.size(), clean.size() + 3);
  EXPECT_TRUE(warned({"'Total'", "taken as data"}));
  EXPECT_EQ(read(named + "summer," + sums(kRows)).values.size(), clean.size() + 3);
  EXPECT_EQ(read(named + "Mean," + sums(kRows) + "\nSD,45,46,47").values.size(), clean.size() + 6);
  EXPECT_TRUE(warned({"line 42", "'Mean'"}));
  options.drop = {};
  EXPECT_EQ(read(rows() + sums(1)).values, clean);
  EXPECT_TRUE(warned({"left out line 41"}));
  EXPECT_EQ(read(rows() + sums(1.0001)).values.size(), clean.size() + 3);
  EXPECT_TRUE(warned({"far from", "line 41"}));
}

TEST_F(SampleTable, LeavesOutIdentifiersButNoOtherRun) {
  const std::string body =
      rows([](Index i, const std::string& values) { return fmt::format("{},{}", values, 1001 + i * 7 % kRows); });
  for (const std::string name : {"id", "Row", "patient_id", "subjectID", "index", "key"}) {
    options.columns = {};
    EXPECT_EQ(read(fmt::format("a,b,c,{}\n{}", name, body)).values, clean) << name;
    EXPECT_TRUE(warned({"left out column 4", "numbers the rows"}));
    options.columns = {"a", name};
    EXPECT_EQ(read(fmt::format("a,b,c,{}\n{}", name, body)).layout.row_size(), 2);
  }
  options.columns = {};
  for (const std::string name : {"year", "dose", "acid", "width"}) {
    EXPECT_EQ(read(fmt::format("a,b,c,{}\n{}", name, body)).layout.row_size(), 4) << name;
  }
  EXPECT_EQ(read("a,b,c,id\n" + body + numbers(0) + ",1001\n").layout.row_size(), 4);
}

TEST_F(SampleTable, ReadsAColumnThatStartsEmpty) {
  std::string text = "a,late,c\n";
  for (int i = 0; i < 1500; ++i) text += "1,,2\n";
  EXPECT_EQ(read(text + rows()).values, clean);
  EXPECT_TRUE(warned({"1500 of 1540 rows", "('late')"}));
}

TEST_F(SampleTable, ReadsNumbersAsPeopleWriteThem) {
  EXPECT_EQ(column_of({"TRUE", "false", "True"}), (Values{1, 0, 1}));
  EXPECT_EQ(column_of({"$1,234.50", "-$5", "$ 0.25"}), (Values{1234.5, -5, 0.25}));
  EXPECT_EQ(column_of({"1.234,50 €", "-5 €"}), (Values{1234.5, -5}));
  EXPECT_EQ(column_of({"$1,250", "$12,500"}), (Values{1250, 12500}));
  EXPECT_EQ(column_of({"$1,527", "$0,976"}), (Values{1.527, 0.976}));
  EXPECT_EQ(column_of({"45", "1.250", "860"}), (Values{45, 1.25, 860}));
  EXPECT_TRUE(warned({"line 3", "thousands"}));
  EXPECT_EQ(column_of({"12%", "0.5 %"}), (Values{12, 0.5}));
  EXPECT_EQ(column_of({"1,234,567", "1,250", "3"}), (Values{1234567, 1250, 3}));
  EXPECT_EQ(column_of({"1 234", "1'250"}), (Values{1234, 1250}));
  EXPECT_EQ(column_of({"1.5D+02", "-2.0d-1"}, '|'), (Values{150, -0.2}));
  EXPECT_EQ(column_of({"1.054", "2.125", "12"}), (Values{1.054, 2.125, 12}));
  EXPECT_TRUE(refuses([&] { column_of({"921", "1.054", "988"}); }, {"line 3", "for 1.054", "for 1054"}));
  EXPECT_TRUE(refuses([&] { column_of({"5%", "6%", "0.07"}); }, {"line 4", "percent"}));
  EXPECT_TRUE(refuses([&] { column_of({"$5", "$6", "€7"}); }, {"line 4", "currency"}));
  options.decimal = ',';
  EXPECT_EQ(column_of({"921", "1.054"}), (Values{921, 1054}));
}

TEST_F(SampleTable, FindsNamesInTheCommentOfSavetxt) {
  for (const char* header : {"# a,b,c\n", "# a study\n#a, b, c\n", "# a b c\n# -----\n"}) {
    const Array array = read(header + rows());
    EXPECT_EQ(array.layout.column_names, (std::vector<std::string>{"a", "b", "c"}));
    EXPECT_EQ(array.values, clean);
  }
}

TEST_F(SampleTable, JudgesNoRowOrColumnOfAMatrix) {
  options = {};
  const auto counted = [](Index i, const std::string& values) { return fmt::format("{},{}", i + 1, values); };
  EXPECT_EQ(read(rows(counted)).layout.row_size(), 4);
  EXPECT_EQ(read("400,410,420\n" + rows() + sums(1)).values.size(), clean.size() + 6);
}

}  // namespace
}  // namespace haarflow::test
