// What drawing does to a run folder, and what a folder can do to drawing.
#include <sys/stat.h>

#include "tests/report/fixture.hpp"

namespace haarflow::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;
using ::testing::ThrowsMessage;

class Report : public RunFixture {
 protected:
  /// Puts a shell script of that name first on the PATH. The script itself sees the PATH as it was.
  Variable fake_gnuplot(std::string_view body) const {
    const std::string before = std::getenv("PATH");
    fs::permissions(aside.write("gnuplot", fmt::format("#!/bin/sh\nPATH='{}'\n{}\n", before, body)),
                    fs::perms::owner_all);
    return {"PATH", aside.path()};
  }

  template <class Kind = InvalidArgument>
  void expect_refusal(const std::string& message) const {
    const auto before = contents();
    EXPECT_THAT([&] { report(path()); }, ThrowsMessage<Kind>(HasSubstr(message)));
    EXPECT_EQ(contents(), before) << message;
  }
};

TEST_F(Report, ComesWithARunAndGoesWithARerunWithoutFigures) {
  folder.write("notes.txt", "mine");
  const std::string record = small_analysis(false);
  EXPECT_EQ(warnings, "");
  const auto first = contents();
  EXPECT_THAT(first, ElementsAre(Key("depth.csv"), Key("depth.pdf"), Key("depth.png"), Key("depth.svg"),
                                 Key("notes.txt"), Key("report.html"), Key("run.json")));
  EXPECT_EQ(record, read("run.json"));
  EXPECT_THAT(record, AllOf(HasSubstr("\"depth.png\""), HasSubstr("\"report.html\""),
                            HasSubstr("\"blocks\": {\n    \"median\": 2,")));
  EXPECT_THAT(
      read("report.html"),
      AllOf(HasSubstr("needs about 2 coupling blocks"), HasSubstr("After 3, 95% are there"), HasSubstr("a depth of 4."),
            HasSubstr("non-Gaussian"), HasSubstr("data.csv"), HasSubstr("0123abcd"), HasSubstr("height"),
            HasSubstr("Some Processor"), HasSubstr("Köthe (2022)"), HasSubstr("src=\"data:image/svg+xml;base64,PD94"),
            Not(HasSubstr("://")), Not(HasSubstr("href")), Not(HasSubstr("<script"))));

  // The same bytes again, whatever the user's settings.
  fs::remove(path() / "depth.png");
  folder.write("depth.svg", "spoilt");
  aside.write(".gnuplot", "set title 'mine'\n");
  const Variable home("HOME", aside.path());
  const Variable terminal("GNUTERM", "no-such-terminal");
  const Variable locale("LC_ALL", "de_DE.UTF-8");
  EXPECT_THAT(report(path()).files, ElementsAre("depth.svg", "depth.png", "depth.pdf", "report.html"));
  EXPECT_TRUE(contents() == first);

  EXPECT_THAT(small_analysis(true), Not(HasSubstr("depth.png")));
  EXPECT_THAT(contents(), ElementsAre(Key("depth.csv"), Key("notes.txt"), Key("run.json")));
}

TEST_F(Report, LeavesTheNumbersIfGnuplotIsMissingOrFails) {
  const auto expect_numbers_alone = [&](const std::string& cause) {
    warnings.clear();
    EXPECT_THAT(small_analysis(false), HasSubstr("\"complete\": true"));
    EXPECT_THAT(warnings, AllOf(HasSubstr(cause), HasSubstr("gnuplot-nox"), HasSubstr("haarflow report")));
    EXPECT_THAT(contents(), ElementsAre(Key("depth.csv"), Key("run.json")));
    expect_refusal<RuntimeFailure>(cause);
  };
  {
    const Variable nowhere("PATH", aside.path());
    expect_numbers_alone("gnuplot is not on the PATH");
  }
  for (const auto& [body, cause] : std::map<std::string, std::string>{{"echo ' no cairo' >&2; exit 1", "(no cairo)"},
                                                                      {"echo '<?xml'", "no picture"},
                                                                      {"kill -9 $$", "signal 9"}}) {
    const Variable fake = fake_gnuplot(body);
    expect_numbers_alone(cause);
  }
}

TEST_F(Report, StartsOnceTheNumbersAreSafeAndCanBeCancelled) {
  const Variable fake = fake_gnuplot("exec sleep 1000");
  std::string record_then;
  monitor.progress = [&](const Progress&) {
    record_then = read("run.json");
    return false;
  };
  EXPECT_EQ(small_analysis(false), record_then);
  EXPECT_THAT(record_then, HasSubstr("\"complete\": true"));
  EXPECT_THAT(warnings, HasSubstr("cancelled"));
  EXPECT_THROW(report(path(), monitor), Cancelled);
}

TEST_F(Report, ReplacesNoStrangersFile) {
  folder.write("report.html", "mine");
  small_analysis(false);
  EXPECT_THAT(warnings, HasSubstr("report.html is not from this run"));
  EXPECT_EQ(read("report.html"), "mine");
  expect_refusal("report.html is not from this run");
}

TEST_F(Report, KeepsTheFoldersTextOutOfScriptsAndMarkup) {
  const std::string mark = aside.path() / "mark";
  const std::string text = fmt::format("EVIL'`touch {0}`@x^{{y}}$z$<script>alert(1)</script>&lt;", mark);
  small_sweep();
  edit("inputs.csv", "spectrum 0", fmt::format("\"one {}\"\"\ne\nsystem 'touch {}'\n,\"", text, mark));
  edit("run.json", "\"orthogonal\"", fmt::format(R"("{0}\"\n", "{0}": ["{0}"])", text));
  edit("run.json", "\"inputs\": []", fmt::format(R"("inputs": [{{"path": "{0}", "{0}": "{0}"}}])", text));
  edit("run.json", "\"backend\": \"cpu\"", fmt::format(R"("backend": "{}")", text));
  edit("run.json", "\"layers.csv\"", R"("layers.csv", "notes.txt")");
  folder.write("notes.txt", "mine");
  {
    const Variable spy =
        fake_gnuplot(fmt::format("cat /dev/stdin >>'{}/scripts'\nexec gnuplot \"$@\"", aside.path().string()));
    report(path());
  }
  EXPECT_THAT(read_file(aside.path() / "scripts"), AllOf(HasSubstr("set terminal svg"), Not(HasSubstr("EVIL"))));
  EXPECT_FALSE(fs::exists(mark));
  EXPECT_EQ(read("notes.txt"), "mine");
  EXPECT_THAT(read("report.html"),
              AllOf(Not(HasSubstr("<script")), Not(HasSubstr("&lt;")), HasSubstr("@x^{y}$z$&#60;script&#62;")));
}

TEST_F(Report, NamesWhatIsWrongWithASweep) {
  struct Damage {
    const char* file;
    std::string from, to, message;
  };
  small_sweep();
  const auto whole = contents();
  const std::vector<Damage> damages = {
      {"run.json", "\"options\"", "options", "damaged"},
      {"run.json", "\"orthogonal\"", std::string(100'000, '[') + std::string(100'000, ']'), "damaged"},
      {"run.json", "\"haarflow\"", "\"other\"", "haarflow did not write"},
      {"run.json", "\"format\": 1", "\"format\": 2", "format 1"},
      {"run.json", "\"complete\": true", "\"complete\": false", "not complete"},
      {"run.json", "\"layers.csv\"", "\"../figure4.png\"", "only plain names"},
      {"run.json", "\"sweep\"", "\"dance\"", "'dance'"},
      {"run.json", "\"dim\": 4", "\"dim\": \"`id`\"", "for dim, not a number"},
      {"run.json", "\"layers\": 3", "\"layers\": 5", "layers.csv ends at layer 3"},
      {"layers.csv", "ratio_mean", "ratio", "no column ratio_mean"},
      {"layers.csv", "\n2,8,", "\n2,`id`,", "row 4 has '`id`' for count"},
      {"layers.csv", "\n2,8,", "\n2,", "row 4 has 22 cells"},
      {"layers.csv", "\n2,8,", "\n7,8,", "row 4 is not that of layer 2"},
      {"inputs.csv", "spectrum 1,3", "\"spectrum 1,3", "row 9 is cut short"},
      {"inputs.csv", "spectrum 1,3", std::string(3 << 20, 'x'), "row 9 has no end"},
      {"inputs.csv", "spectrum 1,0,4", "spectrum 1,0,5", "inputs.csv holds 9 trajectories"}};
  for (const auto& [file, from, to, message] : damages) {
    edit(file, from, to);
    expect_refusal(message);
    folder.write(file, whole.at(file));
  }
  const std::string inputs = whole.at("inputs.csv");
  folder.write("inputs.csv", inputs.substr(0, inputs.find("1,spectrum 1,2")));
  expect_refusal("row 8 is missing");
  fs::remove(path() / "inputs.csv");
  expect_refusal("inputs.csv is missing");
  ASSERT_EQ(mkfifo((path() / "inputs.csv").c_str(), S_IRWXU), 0);
  expect_refusal("not a plain file");
}

TEST_F(Report, NamesWhatIsWrongWithAScan) {
  write_scan(device, {.dim = 3, .scales = 2, .rotations = 2}, output());
  const std::string rows = read("scan.csv");
  edit("scan.csv", "pole", "`id`");
  expect_refusal("row 10 names an unknown shape");
  folder.write("scan.csv", rows.substr(0, rows.find("exp")));
  expect_refusal("does not hold the run's 12 spectra");
  folder.write("scan.csv", rows);
  folder.write("shapes.csv", "shape,index,nu\n");
  expect_refusal("does not hold 3 values");
}

TEST_F(Report, NoticesDepthsThatAreCutAtTheEndOfARow) {
  small_analysis(true);
  edit("run.json", "\"q95\": 3", "\"q95\": 2");
  const std::string rows = read("depth.csv");
  folder.write("depth.csv", rows.substr(0, rows.find("\n3,") + 1));
  expect_refusal("depth.csv ends at layer 2");
  edit("run.json", "\"layers\": 200", "\"layers\": 2");
  EXPECT_THAT(report(path()).files, ::testing::Contains("depth.svg"));
}

TEST_F(Report, RefusesWhatIsNoFinishedRun) {
  expect_refusal("has no run.json");
  EXPECT_THAT([&] { report(path() / "none"); }, ThrowsMessage<InvalidArgument>(HasSubstr("does not exist")));
  small_analysis(true);
  EXPECT_THAT([&] { report(path() / "run.json"); }, ThrowsMessage<InvalidArgument>(HasSubstr("is not a folder")));
  const RunFolder rerun("sweep", output(), {});
  expect_refusal("another run is writing");
}

}  // namespace
}  // namespace haarflow::test
