#include "tests/cli/fixture.hpp"

namespace haarflow::test {
namespace {

using HaarCommand = Command;

TEST_F(HaarCommand, WritesRotationsInSeveralBatches) {
  // 300 x 300 permutations fill a batch with 46, so one layer of 50 takes two; layers of 20 go two to a batch.
  constexpr std::size_t kBytes = 300 * 300 * 8;
  succeed("haar --dim 300 --group permutation --count 50 --layers 3 --out wide.npy");
  succeed("haar --dim 300 --group permutation --count 20 --layers 3 --out narrow.npy");
  const std::string wide = read("wide.npy").substr(128);
  const std::string narrow = read("narrow.npy").substr(128);
  std::set<std::size_t> distinct;
  for (int i = 0; i < 150; ++i) distinct.insert(std::hash<std::string>()(wide.substr(i * kBytes, kBytes)));
  EXPECT_EQ(distinct.size(), 150);
  for (int layer = 0; layer < 3; ++layer) {
    EXPECT_TRUE(wide.substr(layer * kBytes * 50, kBytes * 20) == narrow.substr(layer * kBytes * 20, kBytes * 20));
  }
}

TEST_F(HaarCommand, RefusesBadUsageWithStatusTwo) {
  write("typo.toml", "mine");
  succeed("haar --dim 2 --out eye.npy");
  write("mine.npy", npy({1}, bytes_of<double>({1})));
  expect_refusals({{"haar --out typo.toml --force", "only a .npy file"},
                   {"haar --dim 3", "--out"},
                   {"haar --out missing/q.npy", "no folder missing"},
                   {"haar --dim 1 --out q.npy", "at least 2"},
                   {"haar --out eye.npy", "add --force"},
                   {"haar --out mine.npy --force", "that haarflow wrote"},
                   {"haar --out /dev/null --force", "plain file"}});
}

}  // namespace
}  // namespace haarflow::test
