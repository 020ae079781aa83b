#include "tests/cli/command.h"

namespace linnet::fixtures {
namespace {

TEST_F(Cli, CheckAndTrainGiveTheSameFindings) {
  put_shades(here / "data/Training", {"\xe8", "\xe9"}, 7);
  put_shades(here / "data/Test", {"\xe8", "\xe9"}, 2);
  const Outcome checked = run("check --data data --json");
  ASSERT_EQ(checked.status, 0) << checked.err;
  const Json report = Json::parse(checked.out);
  EXPECT_EQ(report.at("task"), "classify");
  EXPECT_EQ(report.at("classes"), (Json{"\\xe8", "\\xe9"}));
  EXPECT_EQ(report.at("layout"), "classes");
  EXPECT_EQ(
      report.at("counts"),
      Json::parse(R"({"train": {"\\xe8": 4, "\\xe9": 4}, "validation": {"\\xe8": 1, "\\xe9": 1},
                                                "test": {"\\xe8": 2, "\\xe9": 2}})"));
  EXPECT_EQ(report.at("unused_files"), 4);
  const Json finding = report.at("findings").at(0);
  EXPECT_EQ(finding.at("kind"), "overlap");
  EXPECT_EQ(finding.at("paths").size(), 4);
  const std::string message = finding.at("message");
  EXPECT_THAT(checked.err, ::testing::StartsWith("warning: " + message));
  EXPECT_FALSE(fs::exists(here / "runs"));

  const Outcome trained = run("train --data data --epochs 1 --json");
  EXPECT_THAT(trained.err, HasSubstr("4           1           2  \\xe8\n"));
  EXPECT_EQ(Json::parse(trained.out).at("warnings"), Json{message});
  EXPECT_GT(Json::parse(trained.out).at("seconds"), 0);
  EXPECT_THAT(contents(here / "runs/1/report.html"), HasSubstr(message));
  const std::string scoring = "eval --data data --weights runs/1/best.safetensors";
  EXPECT_EQ(json(scoring).at("images"), 4);
  EXPECT_EQ(json(scoring + " --split train").at("images"), 8);
  EXPECT_EQ(run("check --data data/Test/\xe8").status, 1);
}

TEST_F(Cli, TheTestSetIsScoredButChoosesNothing) {
  const auto train_with = [&](const std::string& name, bool swaps_test_labels) {
    for (int i = 0; i < 40; ++i) {
      const bool is_test = i >= 30;
      const int folder = is_test && swaps_test_labels ? 1 - i % 2 : i % 2;
      put_png(here / name / (is_test ? "test" : "train") / std::to_string(folder) /
                  fmt::format("{}.png", i),
              shade(i % 2, i));
    }
    return json(fmt::format(
        "train --data {0} --model mobilenet_tiny --epochs 4 --batch-size 8 --out {0}-run", name));
  };
  const Json plain = train_with("plain", false);
  const Json swapped = train_with("swapped", true);
  EXPECT_EQ(plain.at("scored_on"), "test");
  EXPECT_EQ(plain.at("best_accuracy"), 1);
  EXPECT_EQ(swapped.at("best_accuracy"), 0);
  EXPECT_EQ(plain.at("best_epoch"), swapped.at("best_epoch"));
  EXPECT_TRUE(same_values(nn::load_tensors(here / "plain-run/best.safetensors"),
                          nn::load_tensors(here / "swapped-run/best.safetensors")));
  EXPECT_EQ(json("train --resume --out swapped-run").at("accuracy"), swapped.at("accuracy"));
  EXPECT_THAT(contents(here / "plain-run/report.html"), HasSubstr("on the 10 test images"));
}

TEST_F(Cli, AResumeNamesTheMasksThatWereEdited) {
  const auto put_mask = [&](int index, int corner) {
    data::Image mask(8, 1);
    for (const int cell : {0, 1, 8, 9}) mask.values()[corner + cell] = 1;
    put_png(here / fmt::format("data/masks/{}.png", index), mask);
  };
  for (int i = 0; i < 10; ++i) {
    put_png(here / fmt::format("data/images/{}.png", i), shade(i % 2, i));
    put_mask(i, 0);
  }
  json("train --data data --model mobilenet_tiny --epochs 1 --out run");
  EXPECT_EQ(run("train --resume --out run").status, 0);
  put_mask(3, 4);
  EXPECT_THAT(run("train --resume --out run").err,
              ::testing::ContainsRegex("the masks of 1 images have been edited: .*/3.png"));
}

TEST_F(Cli, GreyWeightsAreWidenedForColourImages) {
  put_shades(here / "grey", {"dark", "light"}, 4);
  json("train --data grey --model mobilenet_tiny --epochs 1 --out first");
  for (int i = 0; i < 8; ++i) {
    data::Image image(8, 3);
    Generator generator(i);
    for (std::uint8_t& level : image.values()) level = generator.below(256);
    put_png(here / fmt::format("colour/{}/{}.png", i % 2, i), image);
  }
  EXPECT_THAT(
      run("train --data colour --weights first/best.safetensors --epochs 1 --out second").err,
      HasSubstr("Input 8x8 colour"));
}

TEST_F(Cli, NumberedFoldersBecomeThoseOutputs) {
  put_shades(here / "data", {"2", "10", "1"}, 3);
  EXPECT_EQ(json("check --data data").at("classes"), (Json{"1", "2", "10"}));
}

TEST_F(Cli, ReadsFlagsFromAFileThatTheCommandLineOverrides) {
  put_shades(here / "my data", {"dark", "light"}, 10);
  put_file(
      here / "run.toml",
      "\xEF\xBB\xBF# A run\r\ndata = \"my data\"\r\nepochs = 5\r\nval-fraction = 0.5  # half\r\n"
      "[train]\r\nweight_decay = 0.25\r\nlabel-smoothing = 0\r\nbalance = true\r\n");
  EXPECT_EQ(json("check --config run.toml").at("validation_images"), 10);
  EXPECT_EQ(json("train --config run.toml --epochs 1").at("epochs"), 1);
  const Json recipe =
      Json::parse(nn::load_metadata(here / "runs/1/checkpoint.safetensors").at("linnet"))
          .at("recipe");
  EXPECT_EQ(recipe.at("weight_decay"), 0.25);
  EXPECT_EQ(recipe.at("label_smoothing"), 0);
  EXPECT_EQ(recipe.at("balance"), true);

  for (const auto& [line, cause] : {std::pair{"epoks = 3", "epoks"},
                                    {"epochs = 0", "--epochs"},
                                    {"data = my data", "quotes"}}) {
    put_file(here / "bad.toml", line);
    const Outcome outcome = run("train --data d --config bad.toml");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
  EXPECT_THAT(run("train --config absent.toml").err, HasSubstr("absent.toml"));
}

TEST_F(Cli, ListsTheMistakesMostConfidentFirst) {
  put_shades(here / "data", {"dark", "light"}, 20);
  Trainer trainer(here / "data", tiny_run());
  trainer.run();
  trainer.classifier().captured().save(here / "graph");
  for (int i = 0; i < 3; ++i) put_png(here / fmt::format("new/dark/{}.png", i), shade(1, 70 + i));
  put_png(here / "new/light/right.png", shade(1, 80));

  const Json mistakes = json("eval --data new --weights graph --mistakes").at("mistakes");
  ASSERT_EQ(mistakes.size(), 3);
  EXPECT_EQ(mistakes[0].at("label"), "dark");
  EXPECT_EQ(mistakes[0].at("predicted"), "light");
  EXPECT_GT(mistakes[0].at("probability"), mistakes[1].at("probability"));
  EXPECT_GT(mistakes[1].at("probability"), mistakes[2].at("probability"));
  EXPECT_THAT(text("eval --data new --weights graph --mistakes"),
              HasSubstr("first\n" + mistakes[0].at("path").get<std::string>()));
}

/// Class 1 if the image's mean is above `level`, in a network that passes the pixels through int8.
void save_threshold(const fs::path& path, double level) {
  const auto network =
      std::make_shared<nn::Sequential>(nn::Conv2d(1, 1, 1), nn::GlobalAvgPool(), nn::Linear(1, 2));
  network->load_state({{"0.weight", ones({1, 1, 1, 1})},
                       {"0.bias", zeros({1})},
                       {"2.weight", from_vector<float>({0, 50}, {2, 1})},
                       {"2.bias", from_vector<float>({0, static_cast<float>(-50 * level / 255)})}});
  Classifier(network, {.classes = {"good", "defect"}, .preprocessing = {.size = 8, .channels = 1}})
      .captured()
      .save(path);
}

TEST_F(Cli, CalibrationSeesARareClassAndALostOneIsNamed) {
  for (int i = 0; i < 300; ++i)
    put_png(here / fmt::format("data/train/good/{}.png", i), shade(0, i));
  put_png(here / "data/train/defect/0.png", shade(2, 0));
  for (int i = 0; i < 4; ++i) {
    put_png(here / fmt::format("data/val/good/{}.png", i), shade(0, 500 + i));
    put_png(here / fmt::format("data/val/defect/{}.png", i), shade(2, 500 + i));
  }
  save_threshold(here / "graph", 150);
  const std::string command = "quantize --weights graph --data data --out int8 --images 4";
  const Json kept = json(command);
  EXPECT_EQ(kept.at("balanced_accuracy_after"), 1);
  EXPECT_EQ(kept.at("warnings"), Json::array());

  // Now no calibration image is as bright as the defects, so int8 clamps them.
  put_png(here / "data/train/defect/0.png", shade(0, 400));
  const Json lost = json(command);
  EXPECT_EQ(lost.at("worst_class").at("class"), "defect");
  EXPECT_EQ(lost.at("worst_class").at("recall_after"), 0);
  EXPECT_THAT(lost.at("warnings").at(0), HasSubstr("'defect' from 100.0% to 0.0%"));
  EXPECT_THAT(text(command), HasSubstr("Worst      defect"));
  EXPECT_THAT(run("quantize --weights graph --data data/train --out int8").err,
              Not(HasSubstr("saw no")));
  fs::remove_all(here / "data/train/defect");
  EXPECT_THAT(run("quantize --weights graph --data data/train --out int8").err,
              HasSubstr("saw no training image of these classes: defect"));
}

}  // namespace
}  // namespace linnet::fixtures
