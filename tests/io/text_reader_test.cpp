#include <bit>
#include <cmath>
#include <random>

#include "haarflow/text.hpp"
#include "tests/io/reader_fixture.hpp"

namespace haarflow::test {
namespace {

using TextReader = WithReader;
using Names = std::vector<std::string>;

TEST_F(TextReader, ReadsOneTableInEveryPlainForm) {
  for (const char* text : {
           "1.5,-2,300\n4,0.5,6\n",
           "1.5;-2;300\r\n4;0.5;6",
           "1.5\t-2\t300\r4\t0.5\t6\r",
           "  1.5   -2 300 \n\n \t\n 4 0.5  6\n\n",
           "1.5, -2 , 300\n4,\t0.5,\t6\n",
           "\xEF\xBB\xBF+1.5,-2.,3e2\n4,.5,+0.6E+1\n",
           "# made by hand\n1.5,-2,300\n  # a, b\n4,0.5,6\n#",
           "\"1.5\",\"-2\",\" 300\"\n\"4\", \"0.5\" ,6\n",
           "a,b,c\n1.5,-2,300\n4,0.5,6\n",
           "a;x,b c,\"d,\"\"e\"\"\"\n1.5,-2,300\n4,0.5,6\n",
           "\"a b\" c d\n1.5 -2 300\n4 0.5 6\n",
           "label,1x1,Na\n1.5,-2,300\n4,0.5,6\n",
           "温度1\t温度2\t温度3\n1.5\t-2\t300\n4\t0.5\t6\n",
       }) {
    const Array array = read(text);
    EXPECT_EQ(array.values, (Values{1.5, -2, 300, 4, 0.5, 6})) << text;
    EXPECT_EQ(array.layout.row_size(), 3) << text;
  }
  EXPECT_EQ(read("\xEF\xBB\xBFx, \"y z\"\n1,2\n").layout.column_names, (Names{"x", "y z"}));
  EXPECT_EQ(read("lambda\n1\n2\n").values, (Values{1, 2}));
  EXPECT_EQ(read("1,4").values, (Values{1, 4}));
}

TEST_F(TextReader, KeepsEveryBitOfLongRows) {
  std::mt19937_64 random(2);
  Values values;
  while (values.size() < 12'000) {
    const auto value = std::bit_cast<double>(random());
    if (std::isfinite(value)) values.push_back(value);
  }
  for (const Index columns : {1, 3, 4000}) EXPECT_TRUE(read(text_table(values, columns)).values == values);
}

TEST_F(TextReader, CountsLinesAcrossBuffers) {
  for (const char* end : {"\n", "\r\n", "\r"}) {
    std::string text;
    for (int line = 0; line < 30'000; ++line) text.append("7 8").append(end);
    EXPECT_TRUE(refused(text + "7 x", {"line 30001, column 2"}));
  }
}

TEST_F(TextReader, TellsTheRoundingFromTheDigits) {
  EXPECT_DOUBLE_EQ(read("2 1\n0 2\n").rounding, 1e-5);
  EXPECT_DOUBLE_EQ(read("0.0001234567e-10 2\n").rounding, 1e-6);
  EXPECT_DOUBLE_EQ(read("1.23456789 2\n").rounding, 0x1p-23);
  EXPECT_DOUBLE_EQ(read("1 2\n3 -1.23456789012\n").rounding, 1e-11);
  EXPECT_DOUBLE_EQ(read("1.000000000000000000e+00 2\n").rounding, 0x1p-52);
}

TEST_F(TextReader, SaysHowItReadADoubtfulTable) {
  EXPECT_EQ(read("0,1,2\n0.5,1,2\n").values, (Values{0.5, 1, 2}));
  EXPECT_TRUE(warned({"line 1", "pandas", "taken as one"}));
  EXPECT_EQ(read("0,1,2\n200,0,17\n").values, (Values{200, 0, 17}));
  EXPECT_TRUE(warned({"taken as one"}));
  EXPECT_EQ(read("0.0,1.0,2.0\n3,4,5\n").values, (Values{0, 1, 2, 3, 4, 5}));
  EXPECT_EQ(read("\"2019\",\"2020\"\n3.5,4\n").values, (Values{3.5, 4}));
  EXPECT_TRUE(warned({"taken as a header"}));
  EXPECT_EQ(read("1,5\n2.5,25\n").values, (Values{1, 5, 2.5, 25}));
  EXPECT_EQ(read("44\t2.664\n-1.200\t0\n").values, (Values{44, 2.664, -1.2, 0}));
  EXPECT_EQ(read("44;2.664\n0.125;0\n").values, (Values{44, 2.664, 0.125, 0}));
}

TEST_F(TextReader, RefusesBrokenTablesByLineAndColumn) {
  EXPECT_TRUE(refused("1.5;2.5\n3;4,5\n", {"line 2, column 2", "'4,5'", "decimal comma"}));
  EXPECT_TRUE(refused("x,month\n1,mar\n", {"line 2, column 2 ('month')", "'mar' is text"}));
  EXPECT_TRUE(refused("1,0.5,g\n1,0.7,b\n", {"line 1, column 3", "'g' is text"}));
  EXPECT_TRUE(refused("1,2\n3\n5,7\n", {"line 2 is ragged"}));
  EXPECT_TRUE(refused("1,2\n3,4,5\n6,7,8\n", {"line 1 is ragged"}));
  EXPECT_TRUE(refused("1,2,3\n\n4,5\n", {"line 3", "2 field(s)", "line 1 has 3"}));
  EXPECT_TRUE(refused("1,2\n3,4\n5;6\n", {"line 3"}));
  EXPECT_TRUE(refused("1,\"2\n3,4\n", {"line 1", "quotes"}));
  EXPECT_TRUE(refused("1,2.5\n1,\"2\"3\n", {"quotes"}));
  EXPECT_TRUE(refused("a,b\n", {"no rows"}));
  EXPECT_TRUE(refused("# nothing\n\n", {"no numbers"}));
  EXPECT_TRUE(refused(std::string(9 << 20, '1'), {"line 1 is longer"}));
}

TEST_F(TextReader, NeverTakesABadValueForAHeaderOrAComment) {
  const std::pair<std::string, const char*> cases[] = {
      {"####", "missing"},      {"NA", "missing"},       {"nan", "missing"},      {"?", "missing"},
      {"#N/A", "missing"},      {"#DIV/0!", "missing"},  {"inf", "not a finite"}, {"1e999", "not a finite"},
      {"5 kg", "not a number"}, {"+-1", "not a number"}, {"0x1", "not a number"}, {"1'00", "not a number"},
      {"1e", "not a number"},
  };
  for (const auto& [value, cause] : cases) {
    const std::string row = std::string(value).append(",").append(value).append("\n");
    EXPECT_TRUE(refused(row + "1.5,2\n", {"line 1, column 1", cause}));
    EXPECT_TRUE(refused(std::string("1.5,2\n").append(row), {"line 2, column 1", cause}));
  }
  EXPECT_TRUE(refused("1\t\t2\n", {"column 2", "missing"}));
}

TEST(Quote, ShortensAndEscapes) {
  EXPECT_EQ(quote("é\x1B[2J\n\xFF\xC2\x9B"), "'é\\x1b[2J\\x0a\\xff\\xc2\\x9b'");
  EXPECT_EQ(printable("\xE2\x80\x8B\xED\xA0\x80\xE2"), "\\xe2\\x80\\x8b\\xed\\xa0\\x80\\xe2");
  EXPECT_EQ(quote(std::string(39, 'a') + "éé"), '\'' + std::string(39, 'a') + "...'");
}

}  // namespace
}  // namespace haarflow::test
