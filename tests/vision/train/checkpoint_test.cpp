#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {
namespace {

class Checkpoints : public ::testing::Test {
 protected:
  TrainOptions resuming() const {
    TrainOptions options = tiny_run(out);
    options.resume = true;
    return options;
  }

  void stop_at(std::int64_t step) const {
    std::optional<Trainer> trainer;
    TrainOptions options = resuming();
    options.on_step = [&](const StepReport& report) {
      if (report.step == step) trainer->request_stop();
    };
    EXPECT_FALSE(trainer.emplace(shades(40), options).run().finished);
  }

  /// Resumes, and returns the number of steps that were left.
  int expect_same_end_as_unbroken() const {
    const fs::path unbroken = scratch / "unbroken";
    if (!fs::exists(unbroken)) Trainer(shades(40), tiny_run(unbroken)).run();
    int steps = 0;
    TrainOptions options = resuming();
    options.on_step = [&](const StepReport&) { ++steps; };
    const TrainResult result = Trainer(shades(40), options).run();
    EXPECT_EQ(result.epochs.size(), 3);
    EXPECT_EQ(result.evaluation.images.size(), 8);
    for (const char* file : {"model.safetensors", "best.safetensors", "checkpoint.safetensors"}) {
      EXPECT_TRUE(same_values(nn::load_tensors(out / file), nn::load_tensors(unbroken / file)))
          << file;
    }
    const std::string metrics = contents(out / "metrics.jsonl");
    EXPECT_EQ(std::count(metrics.begin(), metrics.end(), '\n'), 3);
    return steps;
  }

  Scratch scratch;
  fs::path out = scratch / "out";
};

TEST_F(Checkpoints, AStopAtAnyStepLosesNothing) {
  for (int step = 1; step <= 12; ++step) {
    fs::remove_all(out);
    stop_at(step);
    EXPECT_EQ(expect_same_end_as_unbroken(), 12 - step);
  }
}

#ifdef __cpp_lib_jthread
TEST_F(Checkpoints, AStoppedTrainerCarriesOnInMemory) {
  const TrainOptions unbroken = tiny_run();
  Trainer(shades(40), unbroken).run();

  TrainOptions options = tiny_run();
  std::stop_source stop;
  options.on_step = [&](const StepReport&) { stop.request_stop(); };
  Trainer trainer(shades(40), options);
  while (!trainer.run(stop.get_token()).finished) {
    stop = {};
    randn({3});
  }
  EXPECT_TRUE(same_values(options.network->state(), unbroken.network->state()));
}
#endif

TEST_F(Checkpoints, AreWrittenWithinAnEpoch) {
  TrainOptions options = resuming();
  options.checkpoint_seconds = 0;
  options.on_step = [](const StepReport& report) {
    if (report.step == 7) throw Error("power cut");
  };
  {
    Trainer trainer(shades(40), options);
    EXPECT_THAT([&] { trainer.run(); }, throws_with("power cut"));
    EXPECT_THAT([&] { trainer.run(); }, throws_with("earlier run failed"));
  }
  EXPECT_EQ(expect_same_end_as_unbroken(), 6);
}

TEST_F(Checkpoints, ResumingWithoutOneStartsAfresh) {
  EXPECT_EQ(expect_same_end_as_unbroken(), 12);
}

TEST_F(Checkpoints, RestoreTheFilesThatFollowFromThem) {
  Trainer(shades(40), tiny_run(out)).run();
  for (const char* file :
       {"model.safetensors", "best.safetensors", "metrics.jsonl", "report.html"}) {
    ASSERT_TRUE(fs::remove(out / file));
  }
  EXPECT_EQ(expect_same_end_as_unbroken(), 0);
  EXPECT_TRUE(fs::exists(out / "report.html"));
}

TEST_F(Checkpoints, SupplyTheOptionsThatAreLeftOut) {
  stop_at(5);
  const Trainer trainer(shades(40), {.network = tiny_net(), .out = out, .resume = true});
  EXPECT_TRUE(trainer.resumed());
  EXPECT_EQ(trainer.options().epochs, 3);
  EXPECT_EQ(trainer.options().batch_size, 8);
  EXPECT_EQ(trainer.options().lr, 0.1);
}

TEST_F(Checkpoints, NameEveryConflict) {
  stop_at(5);
  const std::string saved = contents(out / "checkpoint.safetensors");
  TrainOptions options = resuming();
  options.lr = 0.5;
  options.epochs = 4;
  options.preprocessing.size = 6;
  options.balance = true;
  EXPECT_THAT([&] { Trainer(shades(40), options); },
              throws_with("lr is 0.5, but was 0.1", "epochs is 4, but was 3",
                          "size is [6,6], but was [8,8]", "balance is true"));
  EXPECT_THAT([&] { Trainer(shades(50), resuming()); },
              throws_with("train_images is \"40 images", "was \"32 images"));
  EXPECT_EQ(contents(out / "checkpoint.safetensors"), saved);
}

TEST_F(Checkpoints, ADamagedOneIsAnErrorAndIsKept) {
  stop_at(5);
  fs::resize_file(out / "checkpoint.safetensors", 100);
  EXPECT_THAT([&] { Trainer(shades(40), resuming()); }, throws_with("checkpoint.safetensors"));
  EXPECT_EQ(fs::file_size(out / "checkpoint.safetensors"), 100);
}

TEST_F(Checkpoints, DamageAnywhereInsideOneIsFound) {
  stop_at(5);
  const fs::path file = out / "checkpoint.safetensors";
  const std::string whole = contents(file);
  std::string zeroed = whole;
  std::fill(zeroed.end() - 400, zeroed.end(), 0);
  std::string edited = whole;
  edited[edited.find("loss_sum") + 11] ^= 1;
  for (const std::string& bytes : {zeroed, edited}) {
    put_file(file, bytes);
    EXPECT_THAT([&] { Trainer(shades(40), resuming()); }, throws_with("damaged", "checksum"));
  }
  Generator generator(0);
  for (int trial = 0; trial < 200; ++trial) {
    std::string bytes = whole;
    char& byte = bytes[bytes.size() - 1 - generator.below(1000)];
    byte = static_cast<char>(byte ^ (1 << generator.below(8)));
    put_file(file, bytes);
    EXPECT_THROW(nn::load_tensors(file), Error);
  }
}

TEST_F(Checkpoints, SupplyEverySettingThatIsLeftUnset) {
  TrainOptions first = tiny_run(out);
  first.freeze_backbone = first.balance = first.mixed_precision = true;
  first.seed = 9;
  first.validation_fraction = 0.3;
  first.patience = 7;
  first.on_step = [](const StepReport&, Trainer& trainer) { trainer.request_stop(); };
  Trainer(shades(40), first).run();

  TrainOptions bare = {.network = tiny_net(), .out = out, .resume = true};
  const Recipe settled = Trainer(shades(40), bare).options();
  EXPECT_TRUE(settled.freeze_backbone && settled.balance && settled.mixed_precision);
  EXPECT_EQ(settled.seed, 9);
  EXPECT_EQ(settled.validation_fraction, 0.3);
  EXPECT_EQ(settled.patience, 7);
  bare.mixed_precision = false;
  EXPECT_FALSE(Trainer(shades(40), bare).options().mixed_precision);
  bare.balance = false;
  bare.validation_fraction = 0.2;
  EXPECT_THAT([&] { Trainer(shades(40), bare); },
              throws_with("balance is false", "validation_fraction is 0.2, but was 0.3"));
}

TEST_F(Checkpoints, ARunMayReplaceTheWeightsThatItBeganWith) {
  Trainer(shades(40), tiny_run(out)).run();
  fs::copy_file(out / "best.safetensors", scratch / "start");
  TrainOptions unbroken = tiny_run();
  unbroken.weights = scratch / "start";
  Trainer(shades(40), unbroken).run();

  TrainOptions options = tiny_run(out);
  options.weights = out / "best.safetensors";
  options.overwrite = true;
  options.on_step = [](const StepReport& report, Trainer& trainer) {
    if (report.step == 2 || report.step == 6) trainer.request_stop();
  };
  for (int part = 0; part < 3; ++part) {
    EXPECT_EQ(Trainer(shades(40), options).run().finished, part == 2);
    options.resume = true;
  }
  EXPECT_TRUE(same_values(options.network->state(), unbroken.network->state()));
}

TEST_F(Checkpoints, NameAFileThatHasChanged) {
  for (const std::string part : {"train/", ""}) {
    const fs::path data = scratch / ("data" + std::to_string(part.size()));
    put_shades(data / part, {"dark", "light"}, 10);
    if (!part.empty()) put_png(data / "val/dark/v.png", shade(0, 50));
    fs::remove_all(out);
    Trainer(data, tiny_run(out)).run();
    const fs::path one = data / part / "dark/0-1.png";
    const fs::path other = data / part / "light/1-2.png";
    const auto resume = [&] { Trainer(fs::path(), resuming()); };

    put_png(one, shade(0, 99));
    EXPECT_THAT(resume, throws_with("cannot resume", "0-1.png"));
    put_png(one, shade(1, 2));
    put_png(other, shade(0, 1));
    EXPECT_THAT(resume, throws_with("0-1.png", "1-2.png"));
    put_shades(data / part, {"dark", "light"}, 10);
    EXPECT_NO_THROW(resume());
    fs::remove(one);
    EXPECT_THAT(resume, throws_with("1 of the", "are gone"));
  }
}

TEST_F(Checkpoints, OpenedDataTakesTheSplitOfTheCheckpoint) {
  put_shades(scratch / "data", {"dark", "light"}, 10);
  const data::Splits first = data::open(scratch / "data");
  Trainer(first, tiny_run(out)).run();
  const Trainer again(data::open(scratch / "data", {.seed = 4}), resuming());
  for (std::int64_t i = 0; i < first.validation.size(); ++i) {
    EXPECT_EQ(again.data().validation.name(i), first.validation.name(i));
  }
}

TEST_F(Checkpoints, AFailedWriteLeavesTheLastOne) {
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  TrainOptions options = resuming();
  options.on_epoch = [&](const EpochReport&) {
    const rlimit small{1000, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  };
  std::string message;
  try {
    Trainer(shades(40), options).run();
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_THAT(message, ::testing::HasSubstr("checkpoint.safetensors"));
  EXPECT_THAT(message, ::testing::HasSubstr("File too large"));
  EXPECT_EQ(std::distance(fs::directory_iterator(out), {}), 6);
  EXPECT_EQ(expect_same_end_as_unbroken(), 8);
}

TEST_F(Checkpoints, DivergenceLeavesTheLastGoodOne) {
  // Within an epoch the loss shows it. After an epoch's last step only the weights do.
  for (const int step : {6, 8}) {
    fs::remove_all(out);
    TrainOptions options = resuming();
    options.on_step = [&](const StepReport& report) {
      if (report.step == step) options.network->state()["head.bias"].detach().fill_(std::nan(""));
    };
    EXPECT_THAT(
        [&] { Trainer(shades(40), options).run(); },
        throws_with(step == 6 ? "loss is NaN at step 3 of epoch 2" : "head.bias holds NaN"));
    EXPECT_EQ(expect_same_end_as_unbroken(), 8);
  }
}

TEST_F(Checkpoints, AnotherRunsFilesAreReplacedOnlyWhenAsked) {
  put_file(out / "model.safetensors", "precious");
  put_file(out / "notes.txt", "mine");
  EXPECT_THAT([&] { Trainer(shades(40), tiny_run(out)); }, throws_with("model.safetensors"));
  EXPECT_THAT([&] { Trainer(shades(40), resuming()); }, throws_with("model.safetensors"));
  EXPECT_EQ(contents(out / "model.safetensors"), "precious");

  TrainOptions options = tiny_run(out);
  options.overwrite = true;
  Trainer(shades(40), options).run();
  EXPECT_EQ(expect_same_end_as_unbroken(), 0);
  EXPECT_EQ(contents(out / "notes.txt"), "mine");
}

TEST_F(Checkpoints, TwoRunsCannotShareAFolder) {
  const Trainer first(shades(40), tiny_run(out));
  EXPECT_THAT([&] { Trainer(shades(40), resuming()); }, throws_with("another run"));
  // Only a lock on a file reaches the other hosts of a network file system.
  const int file = open((out / "run.lock").c_str(), O_RDWR);
  ASSERT_GE(file, 0);
  EXPECT_NE(flock(file, LOCK_EX | LOCK_NB), 0);
  close(file);
}

TEST_F(Checkpoints, ARunThatCannotStartLeavesNoFolder) {
  EXPECT_THAT([&] { Trainer(scratch / "missing", tiny_run(out)); }, throws_with("missing"));
  EXPECT_FALSE(fs::exists(out));
}

}  // namespace
}  // namespace linnet::fixtures
