#include "tests/cli/fixture.hpp"
#include "tests/study/data.hpp"

namespace haarflow::test {
namespace {

class StudyCommands : public Command {
 protected:
  void SetUp() override { write("table.csv", text_table(chained_rows(100, 3), 3)); }
};

const std::string kStudyLine = "flow study --data table.csv --runs 1 --steps 5 --hidden 4 --no-figures ";

TEST_F(StudyCommands, FindTheirFolderAgain) {
  const Finished first = succeed(kStudyLine + "--depths 1,3-4 --json");
  const Json record = Json::parse(first.out);
  EXPECT_THAT(first.err, HasSubstr("3 of 3 networks to train"));
  EXPECT_THAT(first.err, HasSubstr("give --test"));
  EXPECT_EQ(record["options"]["depths"], Json({1, 3, 4}));

  // An option that is given its default is the same study.
  const Finished second = succeed(kStudyLine + "--depths 1-4 --validation 0.1");
  EXPECT_THAT(second.out, HasSubstr("Trained 1 of 4 networks"));
  EXPECT_THAT(second.out, HasSubstr("Wrote " + record["out"].get<std::string>()));
  EXPECT_NE(Json::parse(succeed(kStudyLine + "--depths 1 --seed 1 --json").out)["out"], record["out"]);
}

TEST_F(StudyCommands, RefuseBadOptionsBeforeAnyWork) {
  expect_refusals({{kStudyLine + "--depths 6-1", "--depths has '6-1'"},
                   {kStudyLine + "--depths 0-2", "one of --depths is 0"},
                   {kStudyLine + "--depths 1-99999999999", "--depths has"},
                   {kStudyLine + "--depths 1-", "--depths has '1-'"},
                   {with(kStudyLine, "--runs 0"), "--runs is 0"},
                   {with(kStudyLine, "--runs 9999"), "networks, more than"},
                   {kStudyLine + "--schedule cosine", "--schedule is 'cosine'"},
                   {"flow linear --data table.csv --lr 0", "--lr is 0"}});
}

TEST_F(StudyCommands, PrintTheLinearBlocksNumbers) {
  const Json record = Json::parse(succeed("flow linear --data table.csv --batch 512 --no-figures --json").out);
  EXPECT_LT(record["s_predicted"].get<double>(), record["s_before"].get<double>() - 0.1);
  EXPECT_NEAR(record["s_trained"].get<double>(), record["s_predicted"].get<double>(), 0.02);
  EXPECT_NEAR(record["loss"].get<double>(), record["loss_optimal"].get<double>(), 0.02);
}

}  // namespace
}  // namespace haarflow::test
