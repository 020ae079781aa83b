// Whole jobs, started through mpirun.
#include <mpi.h>

#include <nlohmann/json.hpp>

#include "tests/cli/process.h"
#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::HasSubstr;

constexpr std::string_view kTimedOut = "time limit for job execution has been reached";

int occurrences(const std::string& text, std::string_view part) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class Job : public ::testing::Test {
 protected:
  /// The shell expands `arguments` on each rank, which first leaves its process id in pid.<rank>.
  static Command mpirun(int ranks, const std::string& program, const std::string& arguments) {
    // Open MPI leaks at exit. The job stays on shared memory and loopback.
    std::istringstream options(
        "--allow-run-as-root --oversubscribe --bind-to none --timeout 120 "
        "-x ASAN_OPTIONS=detect_leaks=0 --mca pml ob1 --mca btl self,vader "
        "--mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo --mca plm isolated "
        "--mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0");
    Command command = {LINNET_MPIRUN, "-n", std::to_string(ranks)};
    for (std::string word; options >> word;) command.push_back(word);
    command.insert(
        command.end(),
        {"sh", "-c",
         "unset OMP_NUM_THREADS; echo $$ > pid.$OMPI_COMM_WORLD_RANK; exec \"$0\" " + arguments,
         program});
    return command;
  }

  static Command train(int ranks, const std::string& flags) {
    return mpirun(ranks, LINNET_COMMAND,
                  "train --data data --image-size 8 --batch-size 7 --json " + flags);
  }

  /// Gives every rank a variable, as NAME=value.
  static Command with(const std::string& variable, Command command) {
    command.insert(command.begin() + 1, {"-x", variable});
    return command;
  }

  void SetUp() override { put_idx(here / "data", 14, 6); }

  Outcome run(const Command& command) const { return Process(command, here.path()).finish(); }

  void signal_rank(int rank, int signal) const {
    ASSERT_EQ(kill(std::stoi(contents(here / fmt::format("pid.{}", rank))), signal), 0);
  }

  static void expect_prompt_failure(const Outcome& outcome) {
    EXPECT_NE(outcome.status, 0);
    EXPECT_THAT(outcome.err, ::testing::Not(HasSubstr(kTimedOut)));
  }

  Scratch here;
};

TEST_F(Job, TwoRanksMatchOneProcess) {
  EXPECT_THAT(output_of(mpirun(2, LINNET_TESTS, "'--gtest_filter=Ranks.*'"), here.path()),
              HasSubstr("OK ] Ranks.TheTrainerMatchesOneProcess"));
}

TEST_F(Job, ThreeRanksMatchOneProcessInAProgramThatStartsMpiItself) {
  EXPECT_THAT(output_of(mpirun(3, LINNET_TESTS, "'--gtest_filter=Ranks.*' --own-mpi"), here.path()),
              HasSubstr("OK ] Ranks.TheTrainerMatchesOneProcess"));
}

// A last batch of two leaves the third rank without an image.
TEST_F(Job, SegmentsOnThreeRanksAndScoresAsOneProcessDoes) {
  put_squares(here / "squares", 20);
  const auto trained = nlohmann::json::parse(output_of(
      mpirun(
          3, LINNET_COMMAND,
          "train --data squares --model mobilenet_tiny --batch-size 7 --epochs 2 --out run --json"),
      here.path()));
  const TaskScores scores =
      Predictor::load(here / "run/model.safetensors").evaluate(here / "squares");
  EXPECT_EQ(scores.images.size(), 4);
  EXPECT_NEAR(trained["mean_iou"], scores.metric("mean_iou"), 2e-3);
}

TEST_F(Job, DetectsOnThreeRanksAsInOneProcess) {
  put_square_boxes(here / "squares", 15);
  const std::string train =
      "train --data squares --model mobilenet_tiny --batch-size 10 --epochs 1 --precision fp32 "
      "--sync-batch-norm --out ";
  const auto loss_on = [&](int ranks) {
    const std::string out = std::to_string(ranks);
    output_of(mpirun(ranks, LINNET_COMMAND, train + out), here.path());
    return nlohmann::json::parse(contents(here / out / "metrics.jsonl"))["train_loss"]
        .get<double>();
  };
  EXPECT_NEAR(loss_on(3), loss_on(1), 1e-3);  // One rank has no image in the last batch.
}

TEST_F(Job, RanksAgreeOnThePlanForATime) {
  const Outcome outcome = run(train(2, "--time 2s --val-fraction 0 --out run"));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(nlohmann::json::parse(outcome.out).at("scored_on"), "test");
}

TEST_F(Job, EndsWhenOneRankFailsInAStep) {
  for (const std::string flag : {"", "--own-mpi"}) {
    const Outcome outcome = run(mpirun(2, LINNET_TESTS, "'--gtest_filter=OneRank.*' " + flag));
    expect_prompt_failure(outcome);
    EXPECT_THAT(outcome.out, HasSubstr("the last rank gives up"));
    EXPECT_THAT(outcome.out, HasSubstr("rank 1 has left the job"));
  }
}

TEST_F(Job, NamesAStoppedRankOnceAndEnds) {
  for (const int stopped : {0, 2}) {
    Process job(with("LINNET_RANK_TIMEOUT=5", train(3, "--epochs 100000 --out run --overwrite")),
                here.path());
    job.wait_until([&] { return job.has_said("  accuracy "); });
    signal_rank(stopped, SIGSTOP);
    const Outcome outcome = job.finish();
    expect_prompt_failure(outcome);
    EXPECT_THAT(outcome.err, HasSubstr(fmt::format("no answer from rank {} after 5 s", stopped)));
    EXPECT_EQ(occurrences(outcome.err, "linnet: "), 1) << outcome.err;
  }
}

TEST_F(Job, EndsWithoutAStoppedRankInAProgramThatStartsMpiItself) {
  const Outcome outcome =
      run(with("LINNET_RANK_TIMEOUT=2",
               mpirun(2, LINNET_TESTS, "'--gtest_filter=StoppedRank.*' --own-mpi")));
  expect_prompt_failure(outcome);
  EXPECT_THAT(outcome.out, HasSubstr("no answer from rank 1 after 2 s"));
}

TEST_F(Job, TakesATimeoutOf0AsNoneAndRefusesOneThatIsNoNumber) {
  const Command slow = mpirun(2, LINNET_TESTS, "'--gtest_filter=SlowRank.*'");
  EXPECT_THAT(output_of(with("LINNET_RANK_TIMEOUT=0", slow), here.path()),
              HasSubstr("OK ] SlowRank"));
  EXPECT_THAT(run(with("LINNET_RANK_TIMEOUT=5m", slow)).out,
              HasSubstr("LINNET_RANK_TIMEOUT is \"5m\""));
}

TEST_F(Job, RanksWithBoundThreadsStillDivideTheCpus) {
  const Command ranks = mpirun(2, LINNET_TESTS, "--gtest_filter=Ranks.DivideTheCpusOfAHost");
  EXPECT_THAT(output_of(with("OMP_PROC_BIND=true", ranks), here.path()), HasSubstr("OK ] Ranks"));
}

TEST_F(Job, NamesTheRankThatCannotStartOnce) {
  fs::rename(here / "data", here / "data0");
  const Outcome outcome = run(train(3, "--data data$OMPI_COMM_WORLD_RANK"));
  expect_prompt_failure(outcome);
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("linnet: rank 1: .*data1"));
  EXPECT_EQ(occurrences(outcome.err, "linnet: "), 1) << outcome.err;
  EXPECT_FALSE(fs::exists(here / "runs"));
}

TEST_F(Job, ResumesToTheSameBitsAfterAKillAndAStop) {
  const Outcome unbroken = run(train(2, "--epochs 6 --out unbroken"));
  ASSERT_EQ(unbroken.status, 0) << unbroken.err;
  EXPECT_EQ(nlohmann::json::parse(unbroken.out).at("test_images"), 6);
  EXPECT_EQ(occurrences(unbroken.err, "Epoch 6/6  loss"), 1) << unbroken.err;

  const auto interrupt = [&](int signal) {
    Process job(train(2, "--epochs 6 --out run --resume"), here.path());
    job.wait_until([&] { return job.has_said("  accuracy "); });
    signal_rank(1, signal);
    const Outcome outcome = job.finish();
    expect_prompt_failure(outcome);
    return outcome.err;
  };
  EXPECT_THAT(interrupt(SIGKILL), ::testing::ContainsRegex("rank 1 .*signal 9"));
  EXPECT_THAT(interrupt(SIGUSR1), HasSubstr("Stopped, and saved to run"));

  const Outcome resumed = run(train(2, "--out run --resume"));
  ASSERT_EQ(resumed.status, 0) << resumed.err;
  EXPECT_THAT(resumed.err, HasSubstr("Resuming run"));
  EXPECT_TRUE(contents(here / "run/model.safetensors") ==
              contents(here / "unbroken/model.safetensors"));
}

TEST_F(Job, TheExamplePrintsWhatItDoesAlone) {
  const std::string alone = output_of({LINNET_EXAMPLE, "data"}, here.path());
  EXPECT_THAT(alone, HasSubstr("epoch 3  loss"));
  EXPECT_EQ(output_of(mpirun(2, LINNET_EXAMPLE, "data"), here.path()), alone);
}

TEST_F(Job, WithoutMpirunStartsNoMpi) {
  EXPECT_TRUE(Trainer(shades(40), tiny_run()).run().finished);
  EXPECT_EQ(distributed::world_size(), 1);
  int started = 1;
  MPI_Initialized(&started);
  EXPECT_EQ(started, 0);
}

}  // namespace
}  // namespace linnet::fixtures
