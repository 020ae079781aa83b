#include <thread>

#include "tests/train/fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::DoubleNear;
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
  EXPECT_EQ(again.images(), 8);
  EXPECT_EQ(again.loss, result.evaluation.loss);
  EXPECT_THAT(loaded.evaluate(scratch / "other").confusion,
              ElementsAre(ElementsAre(0, 0), ElementsAre(0, 1)));
  EXPECT_THAT([&] { Classifier::load(scratch / "out/model.safetensors"); },
              throws_with("architecture"));
}

TEST(Classifier, PredictsFromSeveralThreads) {
  const Classifier classifier(tiny_net(), {});
  const std::vector<double> expected = classifier.predict(shade(1, 0)).probabilities;
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 20; ++i)
        EXPECT_EQ(classifier.predict(shade(1, 0)).probabilities, expected);
    });
  }
}

class TimmWeights : public ::testing::Test {
 protected:
  TimmWeights() { nn::save_tensors(weights, state, {{"format", "pt"}}); }

  void put_config(std::string_view more = "") const {
    put_file(scratch / "config.json",
             fmt::format(R"({{"architecture": "mobilenet_small", {} "pretrained_cfg": {{
                 "input_size": [3, 12, 16], "interpolation": "bilinear", "crop_pct": 0.75,
                 "crop_mode": "center", "mean": [0.5, 0.4, 0.3], "std": [0.1, 0.2, 0.3]}}}})",
                         more));
  }

  Scratch scratch;
  fs::path weights = scratch / "model.safetensors";
  nn::TensorMap state = nn::create_model("mobilenet_small", {.classes = 3})->state();
};

TEST_F(TimmWeights, FollowTheConfigBesideThem) {
  put_config();
  const Classifier classifier = Classifier::load(weights);
  EXPECT_EQ(classifier.info().preprocessing,
            (data::Preprocessing{.size = {12, 16},
                                 .channels = 3,
                                 .resize = data::Resize::Crop,
                                 .crop_fraction = 0.75,
                                 .interpolation = data::Interpolation::Bilinear,
                                 .mean = {0.5, 0.4, 0.3},
                                 .deviation = {0.1, 0.2, 0.3}}));
  const Prediction prediction = classifier.predict(shade(0, 0));
  EXPECT_EQ(prediction.label, std::to_string(prediction.index));

  put_config(R"("label_names": ["x", "y", "z"],)");
  EXPECT_THAT(Classifier::load(weights).info().classes, ElementsAre("x", "y", "z"));
  EXPECT_THAT(
      [&] {
        Classifier::load(weights, {.classes = {"a", "b"}});
      },
      throws_with("3 classes", "2 names"));
}

TEST_F(TimmWeights, WithoutAConfigNeedTheModelsName) {
  EXPECT_THAT([&] { Classifier::load(weights); }, throws_with("config.json", "mobilenetv2_100"));
  EXPECT_EQ(Classifier::load(weights, {.model = "mobilenet_small"}).info().preprocessing.size, 224);
}

TEST_F(TimmWeights, ABadConfigIsNamed) {
  for (const std::string& text :
       {std::string("{"), std::string(R"({"architecture": 3})"),
        std::string(R"({"input_size": [3]})"), std::string(100000, '[')}) {
    put_file(scratch / "config.json", text);
    EXPECT_THAT([&] { Classifier::load(weights); }, throws_with("config.json"));
  }
}

TEST_F(TimmWeights, FineTuneOnGreyImagesOfOtherClasses) {
  put_config();
  Trainer trainer(shades(10), {.weights = weights, .epochs = 1});
  EXPECT_EQ(trainer.options().model, "mobilenet_small");
  EXPECT_EQ(trainer.options().preprocessing.size, Size2d(12, 16));
  EXPECT_EQ(trainer.options().preprocessing.channels, 3);
  const nn::Linear& head = nn::find_classifier(trainer.classifier().network());
  EXPECT_EQ(max(abs(head.weight())).item<double>(), 0);
  for (const auto& [name, tensor] : trainer.classifier().network().state()) {
    EXPECT_EQ(tensor.to_vector<float>() == state[name].to_vector<float>(),
              !name.starts_with("classifier."))
        << name;
  }
  EXPECT_TRUE(trainer.run().finished);
}

TEST_F(TimmWeights, SetTheLearningRateByTheirSize) {
  put_config();
  for (const double size : {0.02, 0.2}) {
    for (auto& [name, tensor] : state) {
      if (tensor.dim() > 1) tensor = full(tensor.shape(), -size);
    }
    state["conv_stem.weight"].fill_(100);
    nn::save_tensors(weights, state);
    EXPECT_NEAR(Trainer(shades(10), {.weights = weights}).options().lr, 0.003 * size, 1e-8);
  }
}

TEST_F(TimmWeights, OneErrorListsEveryNameThatDoesNotFit) {
  put_config();
  state.erase("bn1.weight");
  state["stray"] = zeros({1});
  state["bn1.bias"] = zeros({3});
  nn::save_tensors(weights, state);
  EXPECT_THAT([&] { Trainer(shades(10), {.weights = weights}); },
              throws_with("bn1.weight", "stray", "bn1.bias"));
}

TEST(FineTuning, KeepsTheClassifierOnlyForTheSameClasses) {
  const Scratch scratch;
  for (const bool same : {true, false}) {
    const auto source = tiny_net();
    source->head.bias().detach().fill_(5);
    Classifier(source, {.classes = {"dark", same ? "light" : "pale"}}).save(scratch / "model");
    const auto network = tiny_net();
    const Trainer trainer(shades(10), {.network = network, .weights = scratch / "model"});
    EXPECT_EQ(network->head.bias().to_vector<float>()[0] == 5, same);
  }
}

TEST(Labels, AreReadAsEditorsSaveThem) {
  const Scratch scratch;
  put_file(scratch / "labels", "\xEF\xBB\xBFsea lion\r\ncaf\u00e9 \r\n\r\n");
  EXPECT_THAT(read_labels(scratch / "labels"), ElementsAre("sea lion", "caf\u00e9"));
  EXPECT_THAT([&] { read_labels(scratch / "missing"); }, throws_with("missing"));
}

// These files were written by format version 1. Never regenerate them: add a pair for a new
// version.
fs::path stored(const char* name) { return fs::path(LINNET_STORED_FILES) / name; }

TEST(StoredFiles, AModelOfVersion1Opens) {
  const Classifier classifier =
      Classifier::load(stored("model-v1.safetensors"), {.network = tiny_net()});
  data::Image grey(8, 1);
  for (std::uint8_t& value : grey.values()) value = 90;
  const Prediction prediction = classifier.predict(grey);
  EXPECT_EQ(prediction.label, "light");
  // As PyTorch computes them from the file.
  EXPECT_THAT(prediction.probabilities,
              ElementsAre(DoubleNear(0.492702, 1e-5), DoubleNear(0.507298, 1e-5)));
}

// Both were made from model-v1.safetensors. ONNX Runtime gave the int8 probability.
TEST(StoredFiles, GraphsOfVersion1Open) {
  data::Image grey(8, 1);
  for (std::uint8_t& value : grey.values()) value = 90;
  for (const auto& [name, dark] :
       {std::pair{"graph-v1.safetensors", 0.492702}, {"int8-v1.safetensors", 0.489841}}) {
    const Prediction prediction = Classifier::load(stored(name)).predict(grey);
    EXPECT_EQ(prediction.label, "light");
    EXPECT_NEAR(prediction.probabilities.at(0), dark, 1e-5);
  }
}

TEST(StoredFiles, ACheckpointOfVersion1Resumes) {
  const Scratch scratch;
  fs::copy_file(stored("checkpoint-v1.safetensors"), scratch / "checkpoint.safetensors");
  std::vector<std::int64_t> steps;
  Trainer trainer(shades(32), shades(8, 100),
                  {.network = tiny_net(),
                   .out = scratch.path(),
                   .resume = true,
                   .on_step = [&](const StepReport& report) { steps.push_back(report.step); }});
  EXPECT_TRUE(
      same_values(trainer.classifier().network().state(),
                  Classifier::load(stored("checkpoint-v1.safetensors"), {.network = tiny_net()})
                      .network()
                      .state()));
  EXPECT_EQ(trainer.run().evaluation.accuracy(), 1);
  EXPECT_THAT(steps, ElementsAre(7, 8, 9, 10, 11, 12));
}

TEST(StoredFiles, ALaterVersionIsRefusedByNumber) {
  const Scratch scratch;
  nn::save_tensors(scratch / "model", {}, {{"linnet", R"({"kind": "model", "version": 99})"}});
  EXPECT_THAT([&] { Classifier::load(scratch / "model"); }, throws_with("version 99"));
}

}  // namespace
}  // namespace linnet::fixtures
