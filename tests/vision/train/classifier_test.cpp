#include <future>

#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::ElementsAre;

TEST(Classifier, AModelFileNeedsNothingElse) {
  const Scratch scratch;
  const ModelInfo info{.architecture = "mobilenet_small",
                       .classes = {"caf\u00e9 \"b\"\n", "latin-1 \xe9"},
                       .preprocessing = {.size = {8, 12},
                                         .channels = 1,
                                         .resize = data::Resize::Pad,
                                         .crop_fraction = 0.9,
                                         .interpolation = data::Interpolation::Bilinear,
                                         .mean = {0.1 + 0.2},
                                         .deviation = {1.0 / 3}},
                       .split = "held out"};
  const Classifier saved(nn::create_model(info.architecture, {.classes = 2, .in_channels = 1}),
                         info);
  saved.save(scratch / "model.safetensors");
  put_file(scratch / "config.json", R"({"architecture": "resnet18"})");

  const Classifier loaded = Classifier::load(scratch / "model.safetensors");
  EXPECT_EQ(loaded.info().classes, info.classes);
  EXPECT_EQ(loaded.info().preprocessing, info.preprocessing);
  EXPECT_EQ(loaded.info().split, info.split);
  EXPECT_EQ(loaded.predict(shade(1, 0)).probabilities, saved.predict(shade(1, 0)).probabilities);
  EXPECT_THAT([&] { Classifier::load(scratch / "model.safetensors", {.model = "resnet18"}); },
              throws_with("resnet18", "mobilenet_small"));
}

TEST(Classifier, ScoresOnlyTheImagesThatWereHeldOut) {
  const Scratch scratch;
  put_shades(scratch / "all", {"dark", "light"}, 20);
  put_png(scratch / "other/light/unseen.png", shade(1, 77));
  TrainOptions options = tiny_run(scratch / "out");
  options.seed = 3;
  const TrainResult result = Trainer(scratch / "all", options).run();

  const Classifier loaded =
      Classifier::load(scratch / "out/model.safetensors", {.network = tiny_net()});
  const Evaluation again = loaded.evaluate(scratch / "all");
  EXPECT_EQ(again.images.size(), 8);
  EXPECT_EQ(again.loss, result.evaluation.loss);
  EXPECT_THAT(dense_confusion(loaded.evaluate(scratch / "other")),
              ElementsAre(ElementsAre(0, 0), ElementsAre(0, 1)));
  EXPECT_THAT([&] { Classifier::load(scratch / "out/model.safetensors"); },
              throws_with("architecture"));
}

TEST(Classifier, PredictsFromSeveralThreads) {
  const Classifier classifier(tiny_net(), {});
  const std::vector<double> expected = classifier.predict(shade(1, 0)).probabilities;
  std::vector<std::future<void>> threads(4);
  for (std::future<void>& thread : threads) {
    thread = std::async(std::launch::async, [&] {
      for (int i = 0; i < 20; ++i)
        EXPECT_EQ(classifier.predict(shade(1, 0)).probabilities, expected);
    });
  }
}

TEST(Labels, MayRenameTheModelsClassesButNotMoveThem) {
  const Scratch scratch;
  const Classifier classifier(nn::create_model("mobilenet_tiny", {.classes = 3}),
                              {.architecture = "mobilenet_tiny",
                               .classes = {"crane", "gull", "crane"},
                               .preprocessing = {.size = 8, .channels = 3}});
  classifier.save(scratch / "model");
  classifier.captured().save(scratch / "graph");
  for (const char* file : {"model", "graph"}) {
    const auto load = [&](const std::vector<std::string>& names) {
      return Classifier::load(scratch / file, {.classes = names}).info().classes;
    };
    EXPECT_THAT(load({"bird", "Gull", "crane"}), ElementsAre("bird", "Gull", "crane"));
    EXPECT_THAT([&] { load({"gull", "crane", "crane"}); }, throws_with("--labels", "'gull'"));
    EXPECT_THAT([&] { load({"a", "b", "GULL"}); }, throws_with("--labels", "'GULL'"));
  }
}

TEST(Classifier, AFolderMeansItsBestModel) {
  const Scratch scratch;
  const auto load = [&] { return Classifier::load(scratch.path()); };
  const auto save = [&](const std::string& name) {
    Classifier(nn::create_model("mobilenet_tiny", {.classes = 2}),
               {.architecture = "mobilenet_tiny",
                .classes = {name, "other"},
                .preprocessing = {.size = 8, .channels = 3}})
        .save(scratch / (name + ".safetensors"));
  };
  EXPECT_THAT(load, throws_with("has no best.safetensors or model.safetensors"));
  save("checkpoint");
  EXPECT_THAT(load, throws_with("resume it", "checkpoint.safetensors"));
  for (const char* name : {"model", "best"}) {
    save(name);
    EXPECT_EQ(load().label(0), name);
  }
}

TEST(Classifier, ABareModelNameIsToldFromAMissingFile) {
  const auto loading = [](const char* name) { return [name] { Classifier::load(name); }; };
  EXPECT_THAT(loading("resnet18"), throws_with("--weights timm/resnet18.TAG", "--model resnet18"));
  EXPECT_THAT(loading("resnet18.a1_in1k"), throws_with("--weights timm/resnet18.a1_in1k."));
  EXPECT_THAT(loading("dinov2_small"), throws_with("--weights facebook/dinov2-small"));
  EXPECT_THAT(loading("absent.pt"), throws_with("absent.pt does not exist", "a run's folder"));
}

TEST(Labels, AreReadAsEditorsSaveThem) {
  const Scratch scratch;
  put_file(scratch / "labels", "\xEF\xBB\xBFsea lion\r\ncaf\u00e9 \r\n\r\n");
  EXPECT_THAT(read_labels(scratch / "labels"), ElementsAre("sea lion", "caf\u00e9"));
  EXPECT_THAT([&] { read_labels(scratch / "missing"); }, throws_with("missing"));
}

}  // namespace
}  // namespace linnet::fixtures
