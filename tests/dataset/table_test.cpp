#include <cmath>
#include <numeric>

#include "tests/dataset/fixture.hpp"

namespace haarflow::test {
namespace {

class Tables : public WithDatasets {
 protected:
  /// What conform() makes of a file, which must be what read_for() does.
  Values conformed(std::string_view bytes, const Columns& columns) {
    Values values = values_of(conform(read(bytes), columns));
    EXPECT_EQ(values_of(read_for(file(bytes), options, columns, monitor)), values);
    return values;
  }

  testing::AssertionResult unfit(std::string_view bytes, const Columns& columns, Phrases phrases) {
    const testing::AssertionResult first = refuses([&] { conform(read(bytes), columns); }, phrases);
    return first ? refuses([&] { read_for(file(bytes), options, columns, monitor); }, phrases) : first;
  }

  const Columns named = Columns{.places = {0, 2}, .names = {"a", "b", "c"}, .width = 3};
  const Columns unnamed = Columns{.places = {0, 2}, .width = 3};
};

TEST_F(Tables, RowsWithAnEmptyCellAreLeftOutAndListed) {
  const Dataset data = read("a,b,c\n,1,NA\n\n1,2,3\n# a note\n4,?,6\n7,8,9\n");
  EXPECT_TRUE(warned({"left out 2 of 4 rows", "lines 2, 6"}));
  EXPECT_EQ(values_of(data), (Values{1, 2, 3, 7, 8, 9}));
  EXPECT_EQ(data.parts().missing_rows, (Places{0, 2}));
  EXPECT_EQ(data.parts().columns.names, named.names);
}

TEST_F(Tables, TextColumnsKeepTheirPlaces) {
  const Dataset data = read("a;b;c\n1,5;x;3\n4;y;6\n");
  EXPECT_TRUE(warned({"left out column 2 ('b')"}));
  EXPECT_EQ(values_of(data), (Values{1.5, 3, 4, 6}));
  EXPECT_EQ(data.parts().columns.places, named.places);
  EXPECT_EQ(data.parts().columns.width, 3);
}

TEST_F(Tables, WholeNumbersOfAnyLengthAreExact) {
  EXPECT_EQ(values_of(read("a,b\n5,999999\n4294967297,007\n-3,1000000\n")),
            (Values{5, 999999, 4294967297, 7, -3, 1e6}));
  EXPECT_TRUE(refused("a,b\n1,2\n3,4\n5,6,7\n", {"line 4 is ragged"}));
  EXPECT_TRUE(refused("a,b\n1,2\n3,4\n5\n", {"line 4 is ragged"}));
}

TEST_F(Tables, ATableOfSeveralBlocksKeepsItsOrder) {
  Values values(1'200'000);
  std::iota(values.begin(), values.end(), 0.5);
  EXPECT_TRUE(values_of(read(npy({400'000, 3}, bytes_of(values)))) == values);
}

TEST_F(Tables, NanIsAnEmptyCell) {
  const Values values = {1, 2, 3, NAN};
  for (const std::string& bytes : {npy({2, 2}, bytes_of(values)), std::string("a,b\n1,2\n3,nan\n")}) {
    EXPECT_EQ(read(bytes).parts().missing_rows, Places{1});
    EXPECT_TRUE(warned({"left out 1 of 2 rows", "column 2"}));
  }
  EXPECT_EQ(values_of(read(npy({1, 3}, bytes_of(Values{1, 2, NAN})))), (Values{1, 2}));
  EXPECT_TRUE(warned({"column 3", "no value"}));
  EXPECT_TRUE(refused("1,2\n3,inf\n", {"line 2, column 2"}));
  EXPECT_TRUE(refuses([&] { Dataset::from_table(values, 2); }, {"row 2, column 2", "NaN"}));
}

TEST_F(Tables, OneColumnIsTooFewForThePapersNetwork) {
  for (const std::string& bytes : {std::string("1.5\n2.5\n"), npy({2}, bytes_of(Values{1, 2}))}) {
    EXPECT_TRUE(refuses([&] { numbers_of(read(bytes), monitor); },
                        {"dimension is 1", "one passive coordinate and one active"}));
  }
  EXPECT_EQ(Dataset::from_table(Values{1, 2}, 1).count(), 2);
  EXPECT_TRUE(refuses([] { Dataset::from_table(Values{1, 2, 3}, 2); }, {"3 values", "rows of 2"}));
}

TEST_F(Tables, OptionsThatDoNotApplyAreRefused) {
  options.transpose = true;
  EXPECT_TRUE(refused("1,2\n3,4\n", {"is a table", "--transpose"}));
  options = {.file = {.standardize = true}};
  EXPECT_TRUE(refuses([&] { read("1,2\n3,4\n"); }, {"standardize"}));
}

TEST_F(Tables, ColumnsAreFoundByNameOrByPlace) {
  const Values wanted = {1, 3, 4, 6};
  for (const char* text : {"a,b,c\n1,2,3\n4,5,6\n", "1,2,3\n4,5,6\n", "1,3\n4,6\n", "a,c\n1,3\n4,6\n"}) {
    EXPECT_EQ(conformed(text, named), wanted) << text;
    EXPECT_EQ(conformed(text, unnamed), wanted) << text;
  }
  EXPECT_EQ(conformed("c,x,y,a\n3,0,0,1\n6,0,0,4\n", named), wanted);
  EXPECT_EQ(conformed("c,b,a\n3,2,1\n6,5,4\n", named), wanted);
  EXPECT_EQ(conformed(npy({2, 2}, bytes_of(wanted)), named), wanted);
  EXPECT_EQ(conformed(npy({2, 3}, bytes_of(Values{1, 2, 3, 4, 5, 6})), named), wanted);
  EXPECT_EQ(values_of(conform(conform(read("c,b,a\n3,2,1\n6,5,4\n"), named), named)), wanted);
}

TEST_F(Tables, NamesAreKnownAgainAsSamplesCarryThem) {
  EXPECT_EQ(conformed("'-x,\"5\"\"\"\"n\"\n1,3\n", {{0, 2}, {"-x", "b", "5\"\"n"}, 3}), (Values{1, 3}));
  EXPECT_EQ(conformed("x,x\n1,3\n", {{0, 2}, {"x", "b", "x"}, 3}), (Values{1, 3}));
  const Columns numbered = {{0, 2}, {"0", "1", "2"}, 3};
  EXPECT_EQ(values_of(read_for(file("0,2\n1.5,3.5\n"), options, numbered, monitor)), (Values{1.5, 3.5}));
}

TEST_F(Tables, ColumnsAreNeverGuessed) {
  EXPECT_TRUE(unfit("a,b,d\n1,2,3\n", named, {"no column 'c'", "column 3 ('d')"}));
  EXPECT_TRUE(unfit("a,c,c\n1,2,3\n", named, {"'c' does not tell one column"}));
  EXPECT_TRUE(unfit("1,2,3,4\n", named, {"has 4 column(s)", "2 of a file with 3"}));
  options.file.drop = {"1"};
  EXPECT_TRUE(unfit("1,2,3\n", unnamed, {"needs column 1"}));
}

TEST_F(Tables, AFaultInAnUnusedColumnCostsNoRow) {
  const Dataset data = read_for(file("c,b,a\n3,,1\n6,nan,4\n,8,7\n"), options, named, monitor);
  EXPECT_TRUE(warned({"left out 1 of 3 rows", "'c'"}));
  EXPECT_EQ(values_of(data), (Values{1, 3, 4, 6}));
  EXPECT_EQ(data.parts().missing_rows, Places{2});
  EXPECT_EQ(values_of(read_for(file(npy({1, 3}, bytes_of(Values{1, NAN, 3}))), options, named, monitor)),
            (Values{1, 3}));
}

TEST_F(Tables, SelectionsKeepTheGivenOrder) {
  const Dataset data = Dataset::from_table(Values{1, 2, 3, 4, 5, 6}, 3);
  EXPECT_EQ(values_of(select_rows(data, Places{1, 1, 0})), (Values{4, 5, 6, 4, 5, 6, 1, 2, 3}));
  const Dataset turned = select_columns(select_columns(data, Places{2, 0, 1}), Places{0, 2});
  EXPECT_EQ(values_of(turned), (Values{3, 2, 6, 5}));
  EXPECT_EQ(turned.parts().columns.places, (Places{2, 1}));
  EXPECT_TRUE(refuses([&] { select_rows(data, Places{2}); }, {"no row 3"}));
}

TEST_F(Tables, TheFingerprintFollowsShapeAndValuesAlone) {
  const Values values = {1, 2, 3, 4, 5, 6};
  const std::string print = fingerprint(Dataset::from_table(values, 3));
  EXPECT_EQ(fingerprint(read(gzip("a,b,c\n1,2,3\n4,5,6\n"))), print);
  EXPECT_NE(fingerprint(Dataset::from_table(values, 2)), print);
  EXPECT_NE(fingerprint(read("1,2,3\n4,5,7\n")), print);
}

}  // namespace
}  // namespace haarflow::test
