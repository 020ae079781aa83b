#include <set>

#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::ElementsAre;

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

TEST_F(TimmWeights, AnArgumentThatChangesTheNetworkIsRefusedByName) {
  for (const auto& [more, name] : {std::pair{R"("model_args": {"pad_type": "same"},)", "pad_type"},
                                   {R"("model_args": {"bn_eps": 1e-3},)", "bn_eps"},
                                   {R"("model_args": {"act_layer": "silu"},)", "act_layer"},
                                   {R"("global_pool": "max",)", "global_pool"}}) {
    put_config(more);
    EXPECT_THAT([&] { Classifier::load(weights); }, throws_with("config.json", name));
    EXPECT_THAT([&] { Trainer(shades(10), {.weights = weights}); }, throws_with(name));
  }
  put_config(R"("global_pool": "avg", "model_args": {"drop_rate": 0.2, "bn_eps": 1e-5},)");
  EXPECT_TRUE(Classifier::load(weights).findings().empty());
}

TEST_F(TimmWeights, LoadFromUnderAWrapper) {
  put_config();
  for (const std::string prefix : {"module.", "_orig_mod.", "module._orig_mod.", "model."}) {
    nn::TensorMap wrapped;
    for (const auto& [name, tensor] : state) wrapped[prefix + name] = tensor;
    nn::save_tensors(weights, wrapped);
    EXPECT_TRUE(same_values(Classifier::load(weights).network().state(), state)) << prefix;
  }
}

TEST_F(TimmWeights, MayNameTheirClassesInAMap) {
  put_config(R"("num_classes": 3, "label_names": {"1": "y", "0": "x"},)");
  EXPECT_THAT(Classifier::load(weights).info().classes, ElementsAre("x", "y", "2"));
  for (const auto& [more, key] : {std::pair{R"("label_names": {"x": "y"},)", "label_names"},
                                  {R"("label_names": [1, 2, 3],)", "label_names"},
                                  {R"("model_args": [],)", "model_args"}}) {
    put_config(more);
    EXPECT_THAT([&] { Classifier::load(weights); }, throws_with("config.json", key));
  }
}

/// The line of JSON in the Error that `load` throws.
std::string suggested_config(const std::function<void()>& load) {
  try {
    load();
  } catch (const Error& error) {
    const std::string message = error.what();
    const std::size_t begin = message.find("\n{") + 1;
    return message.substr(begin, message.find('\n', begin) - begin);
  }
  return "";
}

const data::Preprocessing kUsualPreprocessing = {.size = 224,
                                                 .channels = 3,
                                                 .resize = data::Resize::Crop,
                                                 .crop_fraction = 0.875,
                                                 .interpolation = data::Interpolation::Bicubic,
                                                 .mean = {0.485, 0.456, 0.406},
                                                 .deviation = {0.229, 0.224, 0.225}};

TEST_F(TimmWeights, WithUnknownPreprocessingStopAndShowTheConfigToSave) {
  const auto load = [&] { Classifier::load(weights, {.model = "mobilenet_small"}); };
  EXPECT_THAT(load, throws_with("save this as " + (scratch / "config.json").string()));
  EXPECT_THAT([&] { Embedder::load(weights, "mobilenet_small"); }, throws_with("save this as"));
  put_file(scratch / "config.json", suggested_config(load));
  EXPECT_EQ(Classifier::load(weights).info().preprocessing, kUsualPreprocessing);

  put_file(scratch / "config.json", R"({"input_size": [3, 8, 8], "mean": [0.5]})");
  EXPECT_THAT(load, throws_with("add what is missing"));
}

TEST_F(TimmWeights, TakeTheirPreprocessingFromAProgram) {
  const LoadOptions options = {.model = "mobilenet_small",
                               .preprocessing = {.size = 8, .mean = {0.25}}};
  const data::Preprocessing expected = {.size = 8, .channels = 3, .mean = {0.25}};
  EXPECT_EQ(Classifier::load(weights, options).info().preprocessing, expected);
  put_png(scratch / "one.png", shade(0, 0));
  EXPECT_EQ(Embedder::load(weights, options.model, options.preprocessing)
                .embed({scratch / "one.png"})
                .paths.size(),
            1);
  put_config();
  EXPECT_EQ(Classifier::load(weights, options).info().preprocessing, expected);
}

TEST_F(TimmWeights, WithoutAConfigAreFineTunedWithAWarning) {
  const Trainer trainer(shades(10), {.model = "mobilenet_small", .weights = weights});
  EXPECT_EQ(trainer.data().findings.at(0).kind, "assumed_preprocessing");
}

TEST_F(TimmWeights, WithOneOutputMustSayWhatItIs) {
  state["classifier.weight"] = zeros({1, state["classifier.weight"].size(1)});
  state["classifier.bias"] = full({1}, 3);
  nn::save_tensors(weights, state);
  put_config();
  EXPECT_THAT([&] { Predictor::load(weights); }, throws_with("one output", "problem_type"));
  put_config(R"("problem_type": "regression",)");
  Predictor::load(weights).save(scratch / "saved");
  EXPECT_THAT(Predictor::load(scratch / "saved").predict(shade(0, 0)).values, ElementsAre(3));
  put_config(R"("problem_type": "multi_label_classification", "label_names": ["rust"],)");
  EXPECT_EQ(Predictor::load(weights).findings().at(0).kind, "one_output");
}

TEST(Dinov2Weights, HaveTheTaskOfTheirProblemType) {
  const Scratch scratch;
  nn::TensorMap state;
  for (const auto& [name, tensor] : nn::create_model("dinov2_small", {.classes = 2})->state()) {
    const bool is_head = name.starts_with("classifier.");
    state[is_head ? name : "dinov2." + name] = is_head ? zeros(tensor.shape()) : tensor;
  }
  state["classifier.bias"] = from_vector<float>({3, 1});
  nn::save_tensors(scratch / "model.safetensors", state);
  const auto load = [&](std::string_view problem, const LoadOptions& options) {
    put_file(scratch / "config.json",
             fmt::format(R"({{"model_type": "dinov2", "id2label": {{"0": "rust", "1": "dent"}},
                 "architectures": ["Dinov2ForImageClassification"], "problem_type": "{}"}})",
                         problem));
    return Predictor::load(scratch.path(), options);
  };
  const LoadOptions small = {.preprocessing = {.size = 14}};
  const TaskPrediction tags = load("multi_label_classification", small).predict(shade(0, 0));
  EXPECT_THAT(tags.labels, ElementsAre(0, 1));
  EXPECT_THAT(tags.probabilities,
              ::testing::Pointwise(::testing::DoubleNear(1e-6), {0.952574, 0.731059}));
  EXPECT_THAT([&] { load("ranking", small); }, throws_with("problem_type", "ranking"));

  put_file(scratch / "preprocessor_config.json", suggested_config([&] { load("regression", {}); }));
  const ModelInfo info = load("regression", {}).info();
  EXPECT_EQ(info.task, "regress");
  EXPECT_EQ(info.preprocessing, kUsualPreprocessing);
}

TEST_F(TimmWeights, GiveAGreyModelTheSumOfTheirStem) {
  const auto grey = nn::create_model("mobilenet_small", {.classes = 3, .in_channels = 1});
  const auto colour = nn::create_model("mobilenet_small", {.classes = 3});
  for (const auto& model : {grey.get(), colour.get()}) {
    EXPECT_TRUE(nn::load_pretrained(*model, state));
    model->eval();
  }
  const Tensor image = randn({1, 1, 16, 16});
  const auto first_maps = [](nn::Module& model, const Tensor& input) {
    return conv2d(input, model.state().at("conv_stem.weight")).to_vector<float>();
  };
  EXPECT_THAT(first_maps(*grey, image),
              ::testing::Pointwise(::testing::FloatNear(1e-5),
                                   first_maps(*colour, cat({image, image, image}, 1))));

  const auto four = nn::create_model("mobilenet_small", {.classes = 3, .in_channels = 4});
  nn::load_pretrained(*four, state);
  EXPECT_EQ(slice(four->state().at("conv_stem.weight"), 1, 3, 4).to_vector<float>(),
            (slice(state["conv_stem.weight"], 1, 0, 1) * 0.75).to_vector<float>());
}

TEST_F(TimmWeights, WithoutNamesAreScoredOnlyOnNumberedFolders) {
  put_config();
  state["classifier.weight"].zero_();
  state["classifier.bias"] = from_vector<float>({0, 5, 1});
  nn::save_tensors(weights, state);
  Classifier::load(weights).captured().save(scratch / "graph");
  // Every image is taken for output 1.
  const auto second_class = [&](const std::vector<std::string>& folders, const fs::path& file,
                                const LoadOptions& options = {}) {
    const fs::path data = scratch / folders[0];
    put_shades(data, folders, 2);
    const Evaluation evaluation = Classifier::load(file, options).evaluate(data);
    EXPECT_EQ(evaluation.recall(1), 1);
    return evaluation.per_class.at(1).name;
  };
  for (const fs::path& file : {weights, scratch / "graph"}) {
    EXPECT_EQ(second_class({"9", "10", "11"}, file), "10");
    EXPECT_EQ(second_class({"01", "2"}, file), "1");
    EXPECT_THAT([&] { second_class({"1", "3"}, file); }, throws_with("3 outputs", "--labels"));
    EXPECT_THAT([&] { second_class({"ant", "Bee", "cat"}, file); }, throws_with("--labels"));
    EXPECT_EQ(second_class({"ant", "Bee", "cat"}, file, {.classes = {"Bee", "cat", "ant"}}), "cat");
  }
  EXPECT_THAT([&] { Predictor::load(weights).evaluate(shades(4)); }, throws_with("--labels"));
}

TEST(NamelessNetworks, AreNotScoredWhereTheOrderOfNumbersIsInDoubt) {
  const Scratch scratch;
  const Classifier classifier(tiny_net(), {});
  put_shades(scratch / "plain", {"0", "1"}, 2);
  EXPECT_EQ(classifier.evaluate(scratch / "plain").images.size(), 4);
  put_shades(scratch / "doubtful", {"2", "10"}, 2);
  EXPECT_THAT([&] { classifier.evaluate(scratch / "doubtful"); }, throws_with("--labels"));
}

TEST_F(TimmWeights, KeepTheirClassifierInAFineTuneOnlyIfItsClassesAreNamed) {
  state["classifier.bias"] = from_vector<float>({3, 5, 1});
  nn::save_tensors(weights, state);
  put_shades(scratch / "data", {"ant", "Bee", "cat"}, 3);
  const auto bias_of = [](const Trainer& trainer) {
    return nn::find_classifier(trainer.classifier().network()).bias().to_vector<float>();
  };
  put_config();
  const Trainer nameless(scratch / "data", {.weights = weights});
  EXPECT_THAT(bias_of(nameless), ElementsAre(0, 0, 0));
  EXPECT_EQ(std::ranges::count(nameless.data().findings, "new_classifier", &data::Finding::kind),
            1);
  put_config(R"("label_names": ["ant", "Bee", "cat"],)");
  EXPECT_THAT(bias_of(Trainer(scratch / "data", {.weights = weights})), ElementsAre(5, 3, 1));
}

TEST(FineTuning, ReordersTheClassifierByName) {
  const Scratch scratch;
  const auto source = tiny_net();
  source->head.bias().detach().copy_(from_vector<float>({1, 2}));
  Classifier(source, {.classes = {"Light", "dark"}}).save(scratch / "model");
  const auto network = tiny_net();
  const Trainer trainer(shades(10), {.network = network, .weights = scratch / "model"});
  EXPECT_THAT(network->head.bias().to_vector<float>(), ElementsAre(2, 1));
}

TEST(FineTuning, KeepsTheHeldOutImagesHeldOutUnderAnotherSeedAndOtherNames) {
  const Scratch scratch;
  put_shades(scratch / "data", {"dark", "light"}, 20);
  const auto held_out = [](const Trainer& trainer) {
    std::set<std::string> files;
    const data::Dataset& images = trainer.data().validation;
    for (std::int64_t i = 0; i < images.size(); ++i) files.insert(contents(images.name(i)));
    return files;
  };
  Trainer first(scratch / "data", tiny_run(scratch / "out"));
  first.run();
  const std::set<std::string> expected = held_out(first);
  for (const fs::path& file : data::find_images(scratch / "data")) {
    fs::rename(file, file.string() + ".png");
  }
  for (const char* file : {"checkpoint.safetensors", "best.safetensors"}) {
    TrainOptions options = tiny_run();
    options.weights = scratch / "out" / file;
    options.seed = 1;
    EXPECT_TRUE(held_out(Trainer(scratch / "data", options)) == expected) << file;
    const Trainer opened(data::open(scratch / "data", {.seed = 1}), options);
    EXPECT_EQ(opened.data().findings.at(0).kind, "trained_on");
  }
}

}  // namespace
}  // namespace linnet::fixtures
