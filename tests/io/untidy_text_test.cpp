// Text as people save it: what is read, what is left out, and what must be settled.
#include "tests/io/reader_fixture.hpp"

namespace haarflow::test {
namespace {

using namespace std::string_literals;
using UntidyText = WithReader;

const Values kTable = {1.5, -2, 300, 4, 0.5, 6};

TEST_F(UntidyText, ReadsSpreadsheetsWithoutAWord) {
  for (const std::string text : {
           "1,5;-2;300\n4;0,5;6\n",
           "a\tb\tc\n1,5\t−2\t3,0E+02\n4\t0,5\t6\n",
           "1,5 -2 300\n4 0,5 6\n",
           "1.5 ,-2 ,300\n4 ,0.5 ,6\n",
           "\"1,5\",-2,300\n4,\"0,5\",6\n",
           "sep=;\na;b;c;\n;;;\n1.5;-2;300;\n4;0.5;6\n;;;\n",
           ",,,,\n,a,b,c,\n,1.5,-2,300,\n,4,0.5,6,\n",
           "\"a\n(cm)\",b,\"c 😀\"\n1.5,-2,300\xC2\xA0\n4,0.5,6\n",
       }) {
    EXPECT_EQ(read(text).values, kTable) << text;
  }
  EXPECT_EQ(read("0,5\n1,05\n3\n").values, (Values{0.5, 1.05, 3}));
  EXPECT_EQ(read("1 ,2 ,3\n").values, (Values{1, 2, 3}));
}

TEST_F(UntidyText, DecodesUtf16AcrossBuffers) {
  std::u16string text = u"\uFEFF";
  for (int line = 0; line < 2000; ++line) text += u"#😀é\r\n7\t8\r\n";
  for (const bool big_endian : {false, true}) {
    const std::string bytes = bytes_of(std::vector(text.begin(), text.end()), big_endian);
    EXPECT_EQ(read(bytes).values.size(), 4000);
    EXPECT_TRUE(refused(bytes + "7", {"UTF-16", "cut"}));
  }
  EXPECT_TRUE(refused("1\0 \0\x32\0\n\0"s, {"UTF-16 without a byte-order mark"}));
}

TEST_F(UntidyText, SaysWhatItPassesOver) {
  const std::pair<const char*, const char*> cases[] = {
      {"My data\n1.5,-2,300\n4,0.5,6\n", "line 1: 'My data'"},
      {"Results 2024\n1.5 -2 300\n4 0.5 6\n", "title"},
      {"My data,,\na,b,c\n1.5,-2,300\n4,0.5,6\n", "title"},
      {"Year;2024\na;b;c\n1,5;-2;300\n4;0,5;6\n", "title"},
      {"a,b,c\ncm,kg,s\n1.5,-2,300\n4,0.5,6\n", "line 2: 'cm,kg,s'"},
      {"1.5,-2,300\n4,0.5,6\nSource: us,,\n", "line 3"},
      {",a,b,c\n7,1.5,-2,300\n3,4,0.5,6\n", "column 1, which holds row labels"},
      {"Unnamed: 0,a,b,c\n0,1.5,-2,300\n1,4,0.5,6\n", "row labels"},
      {"\"\";\"a\";\"b\";\"c\"\n\"1\";1,5;-2;300\n\"2\";4;0,5;6\n", "row labels"},
      {"\"a\" \"b\" \"c\"\n\"1\" 1.5 -2 300\n\"2\" 4 0.5 6\n", "row labels"},
      {"a\tb\tc\nItem 1\t1.5\t-2\t300\nItem 2\t4\t0.5\t6\n", "'Item 1'"},
      {"a,b,c\n1.5,-2,300\n4,0.5,6\nMeasured twice\n", "note below"},
      {"x,1.5,-2,300\ny,4,0.5,6\n", "row labels"},
  };
  for (const auto& [text, phrase] : cases) {
    EXPECT_EQ(read(text).values, kTable) << text;
    EXPECT_TRUE(warned({phrase})) << text;
  }
}

TEST_F(UntidyText, NamesBothReadingsUntilAnOptionSettlesIt) {
  const auto settled = [&](const char* text, Phrases phrases, const ReadOptions& choice) {
    options = {};
    EXPECT_TRUE(refused(text, phrases));
    options = choice;
    return read(text).values;
  };
  EXPECT_EQ(settled("1,5\n2,25\n", {"two columns", "one column"}, {.decimal = ','}), (Values{1.5, 2.25}));
  EXPECT_EQ(settled("1,5\n2,25\n", {"--delimiter", "--decimal"}, {.delimiter = ','}), (Values{1, 5, 2, 25}));
  EXPECT_EQ(settled("1,250;3\n", {"decimal comma", "thousands"}, {.decimal = ','}), (Values{1.25, 3}));
  EXPECT_EQ(settled("1.250;3\n", {"decimal point", "thousands"}, {.decimal = '.'}), (Values{1.25, 3}));
  EXPECT_EQ(settled("x,2019\n1,2\n", {"header or data"}, {.header = true}), (Values{1, 2}));
  EXPECT_EQ(settled("0,1,2\n2,0,1\n", {"pandas", "or data"}, {.header = true}), (Values{2, 0, 1}));
  EXPECT_EQ(settled("0,1,2\n2,0,1\n", {"--no-header"}, {.header = false}), (Values{0, 1, 2, 2, 0, 1}));
  EXPECT_EQ(settled("5%,95%\n1,2.5\n", {"percent", "--header"}, {.header = true}), (Values{1, 2.5}));
  options = {};
  EXPECT_TRUE(refused("1.5\n\"\"\n2\n", {"line 2", "missing"}));
  EXPECT_TRUE(refused("a,b\n1,5,2,5\n", {"line 1", "ragged, or a title"}));
  EXPECT_TRUE(refused(",2019,2020\n0,1.5,2\n1,3,4\n2,5,6\n", {"row labels", "or data"}));
}

TEST_F(UntidyText, LeavesTextAndGapsOutOfSamples) {
  options.samples = true;
  const Array array = read("x,month,y\n1.5,mar,2\nNA,apr,3\n4,,5\n6,may,\n#N/A,may,nan\n");
  EXPECT_EQ(array.values, (Values{1.5, 2, 4, 5}));
  EXPECT_EQ(array.layout.columns, (std::vector<Index>{0, 2}));
  ASSERT_EQ(warnings.size(), 2);
  EXPECT_TRUE(mentions(warnings[0], {"column 2 ('month')", "'mar'"}));
  warnings.erase(warnings.begin());
  EXPECT_TRUE(warned({"3 of 5 rows", "column 1 ('x'), column 3 ('y')", "lines 3, 5, 6"}));

  EXPECT_EQ(read("1,0.5,g\n1,0.7,b\n").values, (Values{1, 0.5, 1, 0.7}));
  EXPECT_TRUE(warned({"column 3", "'g'"}));
  EXPECT_EQ(read("a,w,b\n1,5 kg,2\n").values, (Values{1, 2}));
  EXPECT_TRUE(warned({"column 2 ('w')", "unit", "'5 kg'"}));
  EXPECT_EQ(read("a,none,b\n1,,2\n").values, (Values{1, 2}));
  EXPECT_TRUE(warned({"column 2 ('none')", "no value"}));
}

TEST_F(UntidyText, WarnsOfRowsThatMayBeSomethingElse) {
  EXPECT_EQ(read("1 234\n12 005\n").values, (Values{1, 234, 12, 5}));
  EXPECT_TRUE(warned({"two columns", "thousands"}));
  options = {.may_be_one_column = false, .samples = true};
  EXPECT_EQ(read("1,5\n2,25\n").values, (Values{1, 5, 2, 25}));
  EXPECT_TRUE(warnings.empty());  // Samples need two columns, so there is no other reading.
  EXPECT_EQ(read("1.5,2\n#2.5,3\n4,5\n").values, (Values{1.5, 2, 4, 5}));
  EXPECT_TRUE(warned({"line 2", "if it is a row, remove the #"}));
  // Dark pixels stay below the numbers of their columns.
  EXPECT_EQ(read("0,1,2,3\n0,0,2,1\n").values, (Values{0, 0, 2, 1}));
  EXPECT_TRUE(warned({"pandas"}));
}

TEST_F(UntidyText, FindsNumberedHeadersBesideNamesAndLabels) {
  options.samples = true;
  for (const char* text : {
           "0,1,2,label\n1.5,-2,300,u\n4,0.5,6,v\n",
           "0,1,y\n1.5,-2,300\n4,0.5,6\n",
           "t,0,1,2\n2020-01-01,1.5,-2,300\n2020-01-02,4,0.5,6\n",
           ",,0,1,2\n7,1,1.5,-2,300\n7,2,4,0.5,6\n",
           ",Unnamed: 0,0,1,2\n0,0,1.5,-2,300\n1,1,4,0.5,6\n",
           "    0    1    2\nu 1.5   -2  300\nv   4  0.5    6\n",
           "\"\",\"1\",\"2\",\"3\"\n\"1\",1.5,-2,300\n\"2\",4,0.5,6\n",
           "\"1\" \"2\" \"3\"\n\"1\" 1.5 -2 300\n\"2\" 4 0.5 6\n",
           "\"7\" 1.5 -2 300\n\"3\" 4 0.5 6\n",
       }) {
    EXPECT_EQ(read(text).values, kTable) << text;
    EXPECT_FALSE(warnings.empty()) << text;
    warnings.clear();
  }
  EXPECT_EQ(read("0,1,cat\n5,1,cat\n").values, (Values{0, 1, 5, 1}));
  EXPECT_TRUE(warned({"column 3", "'cat'"}));
  EXPECT_EQ(read("\"1\",\"2\"\n\"3\",\"5\"\n").values, (Values{1, 2, 3, 5}));
  EXPECT_TRUE(refused("0,1,cat\n1,1,dog\n", {"pandas", "or data"}));
  options.drop = {"name"};
  EXPECT_TRUE(refused("name x y\nNew York 1 2\nRome 3 4\nOslo 5 6\n", {"line 2 is ragged"}));
}

TEST_F(UntidyText, DoesNotTakeAShuffledIndexForData) {
  for (const char* text : {
           "a b c\n7 1.5 2 3\n2 4.5 5 6\n9 7.5 8 9\n",
           "0 1 2\n7 1.5 2 3\n2 4.5 5 6\n9 7.5 8 9\n",
           ",7,8,9\n7,1.5,2,3\n2,4.5,5,6\n9,7.5,8,9\n",
       }) {
    options = {};
    EXPECT_TRUE(refused(text, {"line 1", "could be a header above row labels", "--header"}));
    options.header = true;
    EXPECT_EQ(read(text).values, (Values{1.5, 2, 3, 4.5, 5, 6, 7.5, 8, 9})) << text;
    EXPECT_TRUE(warned({"column 1", "row labels"}));
  }
}

TEST_F(UntidyText, TakesACommentAsTheHeaderOnlyIfThereIsNoOther) {
  const char* text = "# a study\n# a,b,c\n1.5,-2,300\n4,0.5,6\n";
  EXPECT_EQ(read("# x,y,z\na,b,c\n1.5,-2,300\n4,0.5,6\n").layout.column_names.at(0), "a");
  options = {.header = true};
  EXPECT_EQ(read(text).values, kTable);
  options = {.header = false};
  EXPECT_TRUE(read(text).layout.column_names.empty());
  options = {.drop = {"b"}};
  EXPECT_EQ(read(text).values, (Values{1.5, 300, 4, 6}));
}

TEST_F(UntidyText, ObjectsToDecimalCommasBetweenCommas) {
  options = {.may_be_one_column = false, .samples = true};
  for (const char* text : {"1,5,2,25\n3,05,4,1\n", "1,5,2,25\n-0,5,4,1\n", "Title\n1,5, 2,25\n"}) {
    EXPECT_TRUE(refused(text, {"line 2", "4 whole numbers, or 2 with a decimal comma", "--decimal ."}));
  }
  EXPECT_TRUE(refused("1,5\n3,05\n", {"2 whole numbers, or 1 with a decimal comma"}));
  warnings.clear();
  for (const char* text : {"1,5,2,25\n", "1, 05, 2, 25\n", "01,05,02,25\n", "a,b,c,d\n1,05,2,25\n"}) {
    EXPECT_EQ(read(text).values, (Values{1, 5, 2, 25})) << text;
  }
  EXPECT_TRUE(warnings.empty());
  EXPECT_EQ(read("1,5,12,2\n3,1,9,0\n7,7,10,4\n2,2,8,9\n4,0,11,3\n").values.size(), 20);
  EXPECT_TRUE(warned({"decimal comma", "taken as the first"}));
  options.decimal = ',';
  EXPECT_TRUE(refused("1,5,2,25\n", {"semicolons"}));
  options.decimal = '.';
  EXPECT_EQ(read("1,05,2,25\n").values, (Values{1, 5, 2, 25}));
}

TEST_F(UntidyText, TellsSpreadsheetErrorsFromCommentsInAnyLanguage) {
  for (const char* error : {"#VALEUR!", "#BEZUG!", "#NOM?", "#¡VALOR!", "#N/D", "#NV"}) {
    EXPECT_TRUE(refused("1,5;2\n"s + error + ";3\n", {"line 2, column 1", "missing"}));
  }
  EXPECT_EQ(read("#NVIDIA run\n#Done!\n1.5,-2,300\r\n4,0.5,6\r\n\x1A").values, kTable);
  EXPECT_TRUE(warnings.empty());
}

TEST_F(UntidyText, RefusesStrayWordsAndInfinitiesInSamples) {
  options.samples = true;
  EXPECT_TRUE(refused("a,b\n1,oops\n2,3\n4,5\n", {"line 2, column 2 ('b')", "'oops' is text"}));
  EXPECT_TRUE(refused("1,oops\n2,3\n4,5\n", {"line 1", "'oops'"}));
  EXPECT_TRUE(refused("a,b\n1,2\n3,-inf\n", {"line 3", "finite"}));
}

TEST_F(UntidyText, ChoosesColumnsByNameOrNumber) {
  const char* text = "a,b,c,c\n1,5%,3,4\n";
  options = {.samples = true, .columns = {"3", "a"}};
  EXPECT_EQ(read(text).values, (Values{1, 3}));
  options = {.drop = {"b", "4"}};
  EXPECT_EQ(read(text).values, (Values{1, 3}));
  for (const auto& [column, cause] : {std::pair{"0", "from 1 to 4"}, {"z", "column 2 ('b')"}, {"c", "more than one"}}) {
    options = {.columns = {column}};
    EXPECT_TRUE(refused(text, {"--columns", cause}));
  }
  options = {.columns = {"a"}, .drop = {"1"}};
  EXPECT_TRUE(refused(text, {"leaves no column"}));
}

}  // namespace
}  // namespace haarflow::test
