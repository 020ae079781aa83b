#include <linnet/option_specs.h>

#include "tests/cli/command.h"

namespace linnet::fixtures {
namespace {

TEST_F(Cli, WrongUsageExitsWith2) {
  for (const char* words :
       {"", "fly", "train", "train --data d --epochs 0", "train --data d --epochs 1.5",
        "train --data d --seed -1", "train --data d --lr nan", "train --data d --image-size 8x",
        "train --data d --model vgg", "train --data d --resize fit", "bench --threads 0",
        "predict --weights w", "eval --data d", "train --data d --precision int8",
        "bench --precision int8 --eager", "bench --precision bf16+int16 --inference",
        "quantize --weights w --data d", "quantize --weights w --data d --out o --tolerance nan",
        "export --weights w --out o --batch-size 0"}) {
    const Outcome outcome = run(words);
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_EQ(outcome.out, "") << words;
    EXPECT_NE(outcome.err, "") << words;
  }
  EXPECT_THAT(text("train --help"), HasSubstr("--freeze-backbone"));
}

TEST_F(Cli, TheHelpHasGroupsAndExamplesAndFitsATerminal) {
  for (const std::string command :
       {"", "train", "check", "eval", "predict", "embed", "quantize", "export", "bench"}) {
    const std::string help = text(command + " --help");
    EXPECT_THAT(help, HasSubstr("Examples:\n  linnet " + command));
    EXPECT_EQ(help.find_first_of("{}"), std::string::npos) << help;
    std::istringstream lines(help);
    for (std::string line; std::getline(lines, line);) EXPECT_LE(line.size(), 80) << line;
  }
  const std::string help = text("train --help");
  for (const auto& spec : train_option_specs()) {
    const std::size_t heading = help.find("\n" + to_string(spec.group) + ":\n");
    ASSERT_NE(heading, std::string::npos) << spec.flag;
    EXPECT_THAT(help.substr(heading, help.find("\n\n", heading) - heading),
                HasSubstr("\n  --" + spec.flag));
  }
}

TEST_F(Cli, AFailureExitsWith1AndNamesItsCause) {
  for (const char* words : {"train --data absent", "eval --weights absent --data ."}) {
    const Outcome outcome = run(words);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("absent"));
  }
  EXPECT_TRUE(fs::is_empty(here.path()));
}

TEST_F(Cli, BenchTimesAStep) {
  const std::string flags = "bench --image-size 8x12 --batch-size 2 --steps 1 --precision fp32";
  const Json result = json(flags + " --threads 1 --no-fusion --profile");
  EXPECT_GT(result.at("step_ms"), 0);
  EXPECT_GT(result.at("step_rss_mib"), 0);
  EXPECT_GT(result.at("peak_rss_mib"), result.at("step_rss_mib"));
  EXPECT_EQ(result.at("isa"), std::string(to_string(active_isa())));
  EXPECT_EQ(result.at("threads"), 1);
  EXPECT_EQ(result.at("fusion"), false);
  EXPECT_THAT(text(flags + " --profile"), HasSubstr("cross_entropy"));
  EXPECT_THAT(text(flags + " --profile --inference --eager"),
              ::testing::AllOf(HasSubstr("batch_norm"), Not(HasSubstr("cross_entropy"))));
  EXPECT_THAT(text(flags + " --profile --inference"),
              ::testing::AllOf(HasSubstr("depthwise"), Not(HasSubstr("batch_norm"))));
  EXPECT_EQ(json(flags + " --precision bf16").at("precision"), "bf16");
  EXPECT_EQ(json(flags + " --precision bf16 --inference").at("precision"),
            mixed_precision_is_faster() ? "bf16" : "fp32");
  EXPECT_EQ(json(flags + " --precision int16").at("precision"), "int16");
  EXPECT_EQ(json(flags + " --precision int16 --inference").at("precision"), "int16");
  EXPECT_EQ(json(flags + " --precision dynamic-int8").at("precision"), "dynamic-int8");
  EXPECT_EQ(json(flags + " --precision auto").at("precision"), to_string(fastest_precision()));
  EXPECT_EQ(json(flags + " --precision int8").at("inference"), true);
}

TEST_F(Cli, TrainsScoresAndPredictsOnAFolderWithAwkwardNames) {
  const std::vector<std::string> classes = {"\x1b[2J \"dark\"", "caf\u00e9"};
  put_shades(here / "data", classes, 20);
  put_file(here / "data" / classes[0] / "broken\n.png", "no image");

  const Outcome training =
      run("train --data data --epochs 5 --batch-size 16 --image-size 32 --json");
  ASSERT_EQ(training.status, 0) << training.err;
  EXPECT_THAT(training.err, HasSubstr("broken\\x0a.png"));
  EXPECT_EQ(training.err.find_first_of("\x1b\r"), std::string::npos);
  const Json trained = Json::parse(training.out);
  const Classifier classifier = Classifier::load(here / "runs/1/model.safetensors");
  const Evaluation expected = classifier.evaluate(here / "data");
  EXPECT_EQ(expected.images.size(), 8);
  EXPECT_EQ(trained.at("accuracy"), expected.accuracy());
  EXPECT_EQ(trained.at("classes"), classes);
  EXPECT_EQ(trained.at("train_images"), 32);
  EXPECT_EQ(trained.at("skipped"), 1);
  EXPECT_GT(trained.at("images_per_s"), 0);
  const std::vector<Json> metrics = json_lines(contents(here / "runs/1/metrics.jsonl"));
  ASSERT_EQ(metrics.size(), 5);
  EXPECT_EQ(metrics.back().at("accuracy"), trained.at("accuracy"));

  const std::string weights = " --weights runs/1/model.safetensors";
  const Json scored = json("eval --data data" + weights);
  EXPECT_EQ(scored.at("confusion"), dense_confusion(expected));
  EXPECT_EQ(scored.at("balanced_accuracy"), expected.balanced_accuracy());
  EXPECT_EQ(scored.at("per_class").at(1).at("precision"), expected.precision(1));
  EXPECT_EQ(scored.at("loss"), metrics.back().at("validation_loss"));
  EXPECT_THAT(text("eval --data data" + weights), HasSubstr("\\x1b[2J \"dark\""));

  const std::vector<Json> predictions = json_lines(text("predict --json data" + weights));
  ASSERT_EQ(predictions.size(), 40);
  for (const Json& prediction : predictions) {
    const fs::path path = prediction.at("path").get<std::string>();
    const Prediction own = classifier.predict(data::read_image(here / path));
    EXPECT_EQ(prediction.at("label"), own.label);
    EXPECT_EQ(prediction.at("probabilities"), own.probabilities);
  }

  put_png(here / "one.png", shade(1, 50));
  put_file(here / "labels", "night\r\nday\r\n");
  const Outcome partly = run("predict absent.png one.png --top 5 --labels labels" + weights);
  EXPECT_EQ(partly.status, 1);
  EXPECT_THAT(partly.out, ::testing::MatchesRegex("one.png(\t(day|night)\t[0-9.]+%){2}\n"));
  EXPECT_THAT(partly.err, HasSubstr("absent.png"));
}

TEST_F(Cli, ShipsANetworkOfOnesOwnWithoutItsSource) {
  put_shades(here / "data", {"dark", "light"}, 20);
  Trainer trainer(here / "data", tiny_run());
  trainer.run();
  trainer.classifier().save(here / "weights");
  EXPECT_THAT(run("eval --data data --weights weights").err, HasSubstr("captured()"));
  trainer.classifier().captured().save(here / "graph");

  const Json report =
      json("quantize --weights graph --data data --out new/int8 --float-layer head");
  EXPECT_EQ(report.at("accuracy_before"), 1);
  EXPECT_EQ(report.at("accuracy_after"), 1);
  EXPECT_EQ(report.at("images"), 8);
  EXPECT_EQ(report.at("calibration_images"), 32);
  EXPECT_EQ(report.at("float_layers"), Json{"head"});
  EXPECT_EQ(report.at("bytes_after"), fs::file_size(here / "new/int8"));
  put_png(here / "unlabelled/one.png", shade(1, 50));
  for (const std::string file : {"graph", "new/int8"}) {
    EXPECT_EQ(json("eval --data data --weights " + file).at("accuracy"), 1);
    EXPECT_EQ(json("predict unlabelled --weights " + file).at("label"), "light");
    const Outcome exported =
        run("export --out model.onnx --batch-size 1 --embed-preprocessing --weights " + file);
    EXPECT_THAT(exported.out + exported.err,
                HasSubstr(LINNET_HAS_ONNX ? "uint8 image [1,8,8,1]" : "without ONNX"));
  }
  EXPECT_EQ(json("bench --weights new/int8").at("precision"), "int8");
  EXPECT_EQ(json("quantize --weights graph --data unlabelled --out int8").at("accuracy_after"),
            nullptr);

  EXPECT_THAT(run("quantize --weights graph --data data --out ./graph").err,
              HasSubstr("would be lost"));
  EXPECT_THAT(run("quantize --weights int8 --data data --out again").err,
              HasSubstr("already in int8"));
  EXPECT_THAT(run("quantize --weights graph --data absent --out again").err, HasSubstr("absent"));
  EXPECT_THAT(run("train --weights int8 --data data").err, HasSubstr("no weights to train"));
}

// A textured grey strip. A defect is a small bright spot in the top right corner.
data::Image inspection_frame(bool defect, int index) {
  Generator generator(11, defect ? 1 : 0, index);
  data::Image frame({24, 96}, 1);
  const std::int64_t level = 60 + generator.below(40);
  for (std::uint8_t& value : frame.values()) value = level + generator.below(8);
  const std::int64_t corner = generator.below(3) * 96 + 92 - generator.below(3);
  for (int cell = 0; defect && cell < 16; ++cell)
    frame.values()[corner + cell / 4 * 96 + cell % 4] = 230;
  return frame;
}

TEST_F(Cli, LearnsARareDefectInTheCornerOfWideFrames) {
  const auto put = [&](const std::string& folder, bool defect, int first, int count) {
    for (int index = first; index < first + count; ++index) {
      put_png(here / folder / fmt::format("{}.png", index), inspection_frame(defect, index));
    }
  };
  put("data/train/good", false, 0, 168);
  put("data/train/defect", true, 0, 24);
  put("data/val/good", false, 200, 20);
  put("data/val/defect", true, 200, 10);
  const Json result = json(
      "train --data data --out run --from-scratch --image-size 24x96 --resize squash --augment "
      "none --balance "
      "--epochs 6");
  EXPECT_GE(result.at("balanced_accuracy"), 0.95);

  // The same frame as a camera would hand it over: 16 bits, with rows longer than the image.
  const data::Image frame = inspection_frame(true, 200);
  constexpr std::int64_t kStride = 100;
  std::vector<std::uint16_t> buffer(24 * kStride, 65535);
  for (int at = 0; at < 24 * 96; ++at)
    buffer[at / 96 * kStride + at % 96] = frame.values()[at] * 257;
  const Classifier classifier = Classifier::load(here / "run/model.safetensors");
  const Prediction deep = classifier.predict(data::Frame{
      .pixels = buffer.data(), .height = 24, .width = 96, .bits = 16, .row_stride = 2 * kStride});

  const Json printed = json("predict --weights run/model.safetensors data/val/defect/200.png");
  EXPECT_EQ(printed.at("label"), "defect");
  EXPECT_EQ(printed.at("probabilities"), classifier.predict(frame).probabilities);
  EXPECT_EQ(deep.label, "defect");
  EXPECT_NEAR(deep.probabilities[0], printed.at("probabilities").at(0), 1e-5);
}

class Interruptions : public Cli {
 protected:
  Interruptions() { put_idx(here / "data", 24, 4); }

  static std::string train(const std::string& out) {
    return "train --data data --epochs 4 --batch-size 8 --threads 2 --resume --out " + out;
  }

  void expect_same_end_as_unbroken() const {
    text(train("unbroken"));
    text(train("run"));
    for (const char* file : {"model.safetensors", "best.safetensors"}) {
      EXPECT_TRUE(contents(here / "run" / file) == contents(here / "unbroken" / file)) << file;
    }
    EXPECT_EQ(json_lines(contents(here / "run/metrics.jsonl")).size(), 4);
    EXPECT_EQ(std::distance(fs::directory_iterator(here / "run"), {}), 6);
  }

  bool is_writing() const {
    std::error_code no_folder_yet;
    for (const auto& entry : fs::directory_iterator(here / "run", no_folder_yet)) {
      if (entry.path().filename().string().starts_with('.')) return true;
    }
    return false;
  }
};

TEST_F(Interruptions, AResumeAfterKillsEndsWithTheSameBits) {
  const auto kill_when = [&](const std::function<bool(const Process&)>& moment) {
    Process process(linnet(train("run")), here.path());
    process.wait_until([&] { return moment(process); });
    process.send(SIGKILL);
    EXPECT_LE(process.finish().status, 0);
  };
  kill_when([&](const Process&) { return is_writing(); });
  kill_when([&](const Process&) { return fs::exists(here / "run/model.safetensors"); });
  kill_when([&](const Process& process) { return process.has_said("Epoch 2/4  loss"); });
  kill_when(
      [&](const Process& process) { return process.has_said("Epoch 3/4  loss") && is_writing(); });
  expect_same_end_as_unbroken();
}

TEST_F(Interruptions, CtrlCSavesFirst) {
  Process process(linnet("train --data data --epochs 10000 --batch-size 2 --out run"), here.path());
  process.wait_until([&] { return process.has_said("Writing to"); });
  process.send(SIGINT);
  const Outcome outcome = process.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("--resume"));
  const Json record =
      Json::parse(nn::load_metadata(here / "run/checkpoint.safetensors").at("linnet"));
  EXPECT_TRUE(record.at("progress").at("batches") > 0 ||
              !record.at("progress").at("epochs").empty());

  const Outcome again = run("train --data data --out run");
  EXPECT_EQ(again.status, 1);
  EXPECT_THAT(again.err, HasSubstr("overwrite"));
  EXPECT_THAT(run(train("run")).err, HasSubstr("epochs is 4, but was 10000"));
}

TEST_F(Interruptions, SlurmsWarningSavesAndABareResumeEndsWithTheSameBits) {
  const std::string flags =
      "train --data data --epochs 3 --batch-size 2 --seed 5 --balance --precision bf16 "
      "--weight-decay 0.2 --label-smoothing 0 --threads 1";
  text(flags + " --out unbroken");
  Process process(linnet(flags), here.path());
  process.wait_until([&] { return process.has_said("Writing to"); });
  process.send(SIGUSR1);
  EXPECT_THAT(process.finish().err, HasSubstr("Stopped, and saved"));

  EXPECT_THAT(run("train --resume --seed 0").err, HasSubstr("seed is 0, but was 5"));
  text("train --resume");
  EXPECT_TRUE(contents(here / "runs/1/model.safetensors") ==
              contents(here / "unbroken/model.safetensors"));
}

TEST_F(Interruptions, AShortFineTuneFreezesTheEarlyStagesAndAResumeKeepsTheChoice) {
  nn::save_tensors(here / "published", nn::create_model("mobilenetv2_050")->state());
  const std::string flags =
      "train --data data --epochs 2 --model mobilenetv2_050 --weights published";
  const auto freezing = HasSubstr("freezing the early stages");
  EXPECT_THAT(run(flags + " --out frozen").err, freezing);
  EXPECT_THAT(run("train --resume --out frozen").err, freezing);
  EXPECT_THAT(run("train --resume --out frozen --no-freeze-early-stages").err,
              HasSubstr("freeze_early_stages is false, but was true"));
  text(flags + " --out whole --no-freeze-early-stages");
  const Outcome resumed = run(flags + " --out whole --resume");
  EXPECT_THAT(resumed.err, ::testing::AllOf(HasSubstr("Resuming"), Not(freezing)));
}

TEST_F(Interruptions, AResumeKeepsEvenBatches) {
  text("train --data data --epochs 1 --batch-size 7 --even-batches --out even");
  EXPECT_THAT(run("train --resume --out even --no-even-batches").err,
              HasSubstr("even_batches is false, but was true"));
}

TEST_F(Interruptions, AFailedWriteStopsWithItsCause) {
  // The first checkpoint fits. The next one, with the optimizer's moments, does not.
  const Outcome outcome = Process(linnet(train("run")), here.path(), 5 << 20).finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("File too large"));
  EXPECT_TRUE(fs::exists(here / "run/checkpoint.safetensors"));
  expect_same_end_as_unbroken();
}

}  // namespace
}  // namespace linnet::fixtures
