// The parts of a recipe that shorten a run: Muon, whitening, freezing, and kept features.
#include <atomic>

#include "tests/vision/train/fixtures.h"
#include "vision/train/hooks/early_stages.h"

namespace linnet::fixtures {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

TrainOptions tiny_model(const fs::path& out = {}) {
  return {.model = "mobilenet_tiny",
          .augment = data::Augment::Flips,
          .epochs = 2,
          .batch_size = 8,
          .out = out};
}

void expect_resume_gives_same_bits(const std::function<TrainOptions(const fs::path&)>& options_in,
                                   std::int64_t stop_step) {
  const Scratch scratch;
  Trainer(shades(40), options_in(scratch / "unbroken")).run();
  TrainOptions options = options_in(scratch / "broken");
  options.on_step = [=](const StepReport& report, Trainer& trainer) {
    if (report.step == stop_step) trainer.request_stop();
  };
  EXPECT_FALSE(Trainer(shades(40), options).run().finished);
  Trainer(shades(40), {.network = options_in({}).network, .out = options.out, .resume = true})
      .run();
  EXPECT_TRUE(same_values(nn::load_tensors(scratch / "unbroken/checkpoint.safetensors"),
                          nn::load_tensors(scratch / "broken/checkpoint.safetensors")));
}

TEST(Recipe, MuonTakesTheHiddenWeightsAndResumes) {
  const Scratch scratch;
  Trainer(shades(40), tiny_model(scratch.path())).run();
  std::vector<std::int64_t> outputs;
  for (const auto& [name, tensor] : nn::load_tensors(scratch / "checkpoint.safetensors")) {
    if (name.starts_with("optimizer.muon.") && name.ends_with("momentum_buffer"))
      outputs.push_back(tensor.size(0));
  }
  EXPECT_THAT(outputs, ::testing::ElementsAre(32, 32, 64, 192, 64, 192, 64, 256));
  expect_resume_gives_same_bits(tiny_model, 3);
}

TEST(Recipe, BatchesAreEvenUnlessTheirSizeIsGiven) {
  const auto sizes_with = [](TrainOptions options) {
    std::vector<std::int64_t> sizes;
    options.epochs = 1;
    options.loss = [&](const Tensor& logits, const Tensor& labels) {
      if (grad_enabled()) sizes.push_back(logits.size(0));
      return cross_entropy(logits, labels);
    };
    Trainer(shades(34), shades(8, 100), options).run();
    return sizes;
  };
  using ::testing::ElementsAre;
  EXPECT_THAT(sizes_with({.network = tiny_net()}), ElementsAre(17, 17));
  EXPECT_THAT(sizes_with({.network = tiny_net(), .batch_size = 32}), ElementsAre(32, 2));
  EXPECT_THAT(sizes_with({.network = tiny_net(), .even_batches = false}), ElementsAre(32, 2));
  EXPECT_THAT(sizes_with({.network = tiny_net(), .batch_size = 32, .even_batches = true}),
              ElementsAre(17, 17));

  for (const bool is_even : {true, false}) {
    expect_resume_gives_same_bits(
        [=](const fs::path& out) {
          TrainOptions options = tiny_run(out);
          options.batch_size = 10;
          options.even_batches = is_even;
          return options;
        },
        2);
  }
}

TEST(Recipe, AWhiteningLayerGivesUncorrelatedChannelsAndStaysAsItIs) {
  TrainOptions options = tiny_model();
  Trainer trainer(shades(1000), options);
  const Tensor weight = trainer.classifier().network().state().at("conv_stem.weight").detach();
  const Tensor images = data::Loader(trainer.data().train, {.batch_size = 800}).begin()->images;
  const Tensor rows = reshape(transpose(conv2d(images, weight), 0, 1), {16, -1});
  const Tensor centred = rows - mean(rows, 1, true);
  const Tensor pairs =
      from_vector<float>({1, -1, -1, 1}, {1, 2, 1, 2}) * reshape(eye(8), {8, 1, 8, 1});
  EXPECT_THAT((matmul(centred, transpose(centred, 0, 1)) / rows.size(1)).to_vector<double>(),
              Pointwise(DoubleNear(0.12), pairs.to_vector<double>()));

  for (const bool whiten : {true, false}) {
    options.whiten = whiten;
    Trainer small(shades(40), options);
    const Tensor stem = small.classifier().network().state().at("conv_stem.weight");
    const std::vector<float> before = stem.to_vector<float>();
    small.run();
    EXPECT_EQ(stem.to_vector<float>() == before, whiten);
  }
}

TEST(Recipe, OtherModelsKeepAdamWAndBadChoicesAreRefused) {
  TrainOptions options = tiny_run();
  const Trainer trainer(shades(40), options);
  EXPECT_EQ(trainer.options().optimizer, "adamw");
  EXPECT_EQ(trainer.options().whiten, false);
  options.optimizer = "lion";
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("lion", "adamw, muon"));
  options.optimizer = "muon";
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("muon", "none of those train"));
  options.whiten = options.freeze_backbone = true;
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("from scratch"));
}

TEST(Recipe, AutoPrecisionLeavesAResumeAsItWas) {
  const Scratch scratch;
  TrainOptions options = tiny_run(scratch.path());
  options.mixed_precision = !mixed_precision_is_faster();
  Trainer(shades(40), options).run();
  options = tiny_run(scratch.path());
  options.resume = true;
  EXPECT_NE(Trainer(shades(40), options).options().mixed_precision, mixed_precision_is_faster());
  options.mixed_precision = mixed_precision_is_faster();
  EXPECT_EQ(Trainer(shades(40), options).options().mixed_precision, mixed_precision_is_faster());
}

TrainOptions frozen_run(const fs::path& out = {}) {
  TrainOptions options = tiny_run(out);
  options.freeze_backbone = true;
  options.epochs = 12;
  options.mixed_precision = false;  // Kept features are float32.
  return options;
}

/// Runs, and returns how many images went through the backbone.
std::int64_t images_seen(Trainer& trainer, TrainResult& result, const char* first = "conv") {
  std::int64_t images = 0;
  nn::Module& layer = trainer.classifier().network().submodule(first);
  layer.on_forward([&](const Tensor& input, const Tensor& output) {
    if (!output.is_same(input)) images += input.size(0);
  });
  result = trainer.run();
  layer.on_forward({});
  return images;
}

TEST(FrozenBackbone, SeesEachViewOfAnImageOnce) {
  Trainer trainer(shades(40), frozen_run());
  TrainResult result;
  EXPECT_EQ(images_seen(trainer, result), 2 * 32 + 8);
  EXPECT_EQ(result.evaluation.accuracy(), 1);
  EXPECT_EQ(result.evaluation.loss,
            evaluate(trainer.classifier().network(), trainer.data().validation).loss);
  expect_resume_gives_same_bits(frozen_run, 7);
}

TEST(FrozenBackbone, FindsEachImagesFeaturesWhenBatchesAreEven) {
  TrainOptions options = frozen_run();
  options.even_batches = true;
  Trainer trainer(shades(300), shades(8, 400), options);
  TrainResult result;
  EXPECT_EQ(images_seen(trainer, result), 2 * 300 + 8);
}

struct Roundabout : TinyNet {
  Roundabout() : TinyNet(2) {}
  Tensor forward(const Tensor& x) override {
    TinyNet::forward(x);
    return TinyNet::forward(x);
  }
};

struct Tempered : TinyNet {
  Tempered() : TinyNet(2) {}
  Tensor forward(const Tensor& x) override {
    Tensor logits = TinyNet::forward(x);
    logits /= 3;
    return logits;
  }
};

struct Tied : TinyNet {
  Tied() : TinyNet(2) {}
  Tensor forward(const Tensor& x) override {
    return head(global_avg_pool(conv(x)) + head.weight()[0]);
  }
};

TEST(FrozenBackbone, ScoresTheWholeNetworkHoweverItUsesItsClassifier) {
  for (const auto& network : std::vector<std::shared_ptr<nn::Module>>{std::make_shared<Tempered>(),
                                                                      std::make_shared<Tied>()}) {
    TrainOptions options = frozen_run();
    options.network = network;
    Trainer trainer(shades(40), options);
    const double loss = trainer.run().evaluation.loss;
    EXPECT_EQ(loss, evaluate(*network, trainer.data().validation).loss);
  }
}

TEST(FrozenBackbone, KeepsNoFeaturesPastTheCacheOrWithATransform) {
  TrainResult result;
  TrainOptions options = frozen_run();
  options.cache_bytes = (2 * 32 + 8) * 4 * 4 - 1;
  Trainer small(shades(40), options);
  EXPECT_EQ(images_seen(small, result), 12 * 40);
  options = frozen_run();
  options.transform = [](data::Image&, Generator&) {};
  Trainer transformed(shades(40), options);
  EXPECT_EQ(images_seen(transformed, result), 12 * 40);
}

TEST(FrozenBackbone, RunsWholeIfTheClassifierIsNotLastAndLearnsTheSame) {
  TrainOptions kept = frozen_run();
  kept.augment = data::Augment::None;
  TrainOptions whole = kept;
  manual_seed(1);
  whole.network = std::make_shared<Roundabout>();
  TrainResult result;
  Trainer first(shades(40), kept);
  EXPECT_EQ(images_seen(first, result), 40);
  Trainer second(shades(40), whole);
  EXPECT_EQ(images_seen(second, result), 2 * 12 * 40);
  EXPECT_THAT(
      kept.network->state().at("head.weight").to_vector<double>(),
      Pointwise(DoubleNear(1e-5), whole.network->state().at("head.weight").to_vector<double>()));
}

TEST(FrozenBackbone, ReportsImagesThatVanish) {
  std::atomic<bool> gone = false;
  data::Source source{.classes = {"dark", "light"}, .read = [&](std::int64_t index) {
                        if (gone && index % 10 == 3) throw Error("gone");
                        return shade(index % 2, index);
                      }};
  for (std::int64_t index = 0; index < 40; ++index) source.labels.push_back(index % 2);
  source.cache_bytes = 0;
  TrainOptions options = frozen_run();
  options.on_epoch = [&](const EpochReport&) { gone = true; };  // Before the second view.
  Trainer trainer(data::Dataset(source), options);
  const TrainResult result = trainer.run();
  std::size_t in_training = 0;
  for (std::int64_t i = 0; i < trainer.data().train.size(); ++i) {
    in_training += trainer.data().train.name(i).ends_with('3') ? 1 : 0;
  }
  EXPECT_GT(in_training, 0);
  EXPECT_EQ(result.skipped.size(), in_training);
  EXPECT_EQ(result.evaluation.accuracy(), 1);
}

/// Of this model, the early stages are `conv_stem` and `bn1`.
TrainOptions freezing_run(const fs::path& out = {}) {
  return {.model = "mobilenet_tiny",
          .augment = data::Augment::Flips,
          .epochs = 6,
          .batch_size = 16,
          .out = out,
          .optimizer = "adamw",
          .whiten = false,
          .freeze_early_stages = true};
}

TEST(EarlyStages, TrainForAFifthOfTheEpochsAndAreThawedAfterTheRun) {
  std::map<std::string, std::vector<double>> before;
  std::map<std::string, std::int64_t> last_change;
  TrainOptions options = freezing_run();
  options.on_epoch = [&](const EpochReport& report, Trainer& trainer) {
    for (const auto& [name, tensor] : trainer.classifier().network().state()) {
      const std::vector<double> values = tensor.to_vector<double>();
      if (std::exchange(before[name], values) != values) last_change[name] = report.epoch;
    }
  };
  Trainer trainer(shades(40), options);
  trainer.run();
  for (const auto& [name, epoch] : last_change) {
    EXPECT_EQ(epoch, name.starts_with("conv_stem") || name.starts_with("bn1") ? 2 : 6) << name;
  }
  EXPECT_TRUE(trainer.classifier().network().parameters().front().requires_grad());
}

TEST(EarlyStages, SeeTheHeldOutImagesOnceWhenFrozenAndTheScoresAreTheSame) {
  const auto run = [](std::int64_t cache_bytes, std::int64_t patience, TrainResult& result) {
    TrainOptions options = freezing_run();
    options.cache_bytes = cache_bytes;
    options.patience = patience;
    Trainer trainer(shades(40), options);
    return images_seen(trainer, result, "conv_stem");
  };
  constexpr std::int64_t kMapBytes = std::int64_t{8} * 16 * 8 * 8 * 4;
  TrainResult kept;
  TrainResult whole;
  TrainResult patient;
  // In steps, for batch norm's statistics, and in scoring.
  EXPECT_EQ(run(kMapBytes, 0, kept), 6 * 32 + 3 * 32 + 2 * 8);
  EXPECT_EQ(run(kMapBytes - 1, 0, whole), 6 * 32 + 3 * 32 + 6 * 8);
  EXPECT_EQ(run(kMapBytes, 6, patient), 6 * 32 + 6 * 32 + 2 * 8);
  for (std::size_t epoch = 0; epoch < 6; ++epoch) {
    EXPECT_EQ(kept.epochs.at(epoch).validation_loss, whole.epochs.at(epoch).validation_loss);
  }
  EXPECT_EQ(kept.evaluation.loss, patient.evaluation.loss);
}

TEST(EarlyStages, AResumeBeforeOrAfterTheyFreezeGivesTheSameBits) {
  for (const std::int64_t step : {3, 4, 7}) expect_resume_gives_same_bits(freezing_run, step);
}

TEST(EarlyStages, ABestEpochFromBeforeTheyFrozeIsScoredWithItsOwn) {
  const Scratch scratch;
  TrainOptions options = freezing_run(scratch.path());
  double calls = 0;
  options.metric = {"earliness", [&](const Tensor&, const Tensor&) { return -++calls; }};
  const TrainResult first = Trainer(shades(40), options).run();
  ASSERT_EQ(first.best_epoch, 1);
  options.resume = true;
  const TrainResult again = Trainer(shades(40), options).run();
  EXPECT_EQ(again.best_scores.loss, first.epochs.at(0).validation_loss);
  EXPECT_EQ(again.evaluation.loss, first.epochs.at(5).validation_loss);
}

TEST(EarlyStages, EndAtStride8AndTheRestGivesTheNetworksOutput) {
  for (const char* name : {"mobilenetv2_050", "resnet18", "convnext_atto"}) {
    const auto network = nn::create_model(name, {.classes = 3});
    network->eval();
    const NoGrad no_grad;
    const Tensor images = randn({2, 3, 32, 48});
    const auto stages = training::EarlyStages::of(*network);
    if (!stages) FAIL() << name;
    const auto cut = stages->cut(images);
    if (!cut) FAIL() << name;
    const Tensor map = cut->features(images).clone();
    EXPECT_THAT(map.shape(), ::testing::ElementsAre(2, ::testing::_, 4, 6)) << name;
    EXPECT_EQ(stages->map_bytes({32, 48}), map[0].numel() * 4) << name;
    EXPECT_EQ((*cut->rest)(map).to_vector<float>(), (*network)(images).to_vector<float>()) << name;
  }
}

struct Doubling : nn::Backbone {
  Doubling() : Backbone(1) {
    for (const char* name : {"a", "b", "c"})
      add_stage(child(name, nn::Conv2d(1, 1, 2, {.stride = 2})), 2, 1);
  }
  Tensor embed(const Tensor& x) override { return global_avg_pool(last_map(x * 2)); }
  Tensor forward(const Tensor& x) override { return cat({embed(x), -embed(x)}, 1); }
};

TEST(EarlyStages, AreScoredWithTheRestIfTheNetworkEditsTheirInput) {
  TrainOptions options = tiny_run();
  options.network = std::make_shared<Doubling>();
  options.freeze_early_stages = true;
  Trainer trainer(shades(40), options);
  const double loss = trainer.run().evaluation.loss;
  EXPECT_EQ(loss, evaluate(*options.network, trainer.data().validation).loss);
}

TEST(EarlyStages, AreFrozenUnaskedOnlyInAShortFineTuneOfOthersWeights) {
  const Scratch scratch;
  for (const char* name : {"mobilenet_tiny", "mobilenetv2_050"})
    nn::save_tensors(scratch / name, nn::create_model(name, {.classes = 2})->state());
  Trainer(shades(40), {.model = "mobilenetv2_050"}).classifier().save(scratch / "own");
  const auto settled = [&](const std::function<void(TrainOptions&)>& edit) {
    TrainOptions options = freezing_run();
    options.model = "mobilenetv2_050";
    options.weights = scratch / options.model;
    options.freeze_early_stages.reset();
    edit(options);
    return Trainer(shades(40), options).options();
  };
  const auto freezes = [&](const std::function<void(TrainOptions&)>& edit) {
    return settled(edit).freeze_early_stages;
  };
  EXPECT_TRUE(freezes([](TrainOptions& options) { options.epochs = 250; }));
  EXPECT_FALSE(freezes([](TrainOptions& options) { options.epochs = 251; }));
  EXPECT_FALSE(freezes([](TrainOptions& options) { options.epochs = 1; }));
  EXPECT_FALSE(freezes([](TrainOptions& options) { options.freeze_backbone = true; }));
  EXPECT_FALSE(freezes([](TrainOptions& options) { options.weights.clear(); }));
  EXPECT_FALSE(freezes([&](TrainOptions& options) { options.weights = scratch / "own"; }));
  EXPECT_FALSE(freezes([&](TrainOptions& options) {
    options.model = "mobilenet_tiny";
    options.weights = scratch / options.model;
  }));

  const auto thawed = [](TrainOptions& options) { options.freeze_early_stages = false; };
  EXPECT_FALSE(freezes(thawed));
  EXPECT_DOUBLE_EQ(settled([](TrainOptions&) {}).lr, 1.4 * settled(thawed).lr);
}

TEST(Scoring, ManyImagesGoThroughASessionOfTheLatestWeights) {
  Trainer trainer(shades(40), shades(120, 1000), tiny_model());
  std::int64_t largest_batch = 0;
  nn::Module& network = trainer.predictor().network();
  network.submodule("conv_stem").on_forward([&](const Tensor& images, const Tensor&) {
    largest_batch = std::max(largest_batch, images.size(0));
  });
  const TrainResult result = trainer.run();
  EXPECT_EQ(largest_batch, 8);
  EXPECT_NEAR(result.evaluation.loss, evaluate(network, trainer.data().validation).loss, 1e-5);
}

TEST(EarlyStages, AreRefusedWhereThereAreNone) {
  TrainOptions options = tiny_run();
  options.freeze_early_stages = true;
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("needs", "three strides"));
  options.freeze_backbone = true;
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("not both"));
}

}  // namespace
}  // namespace linnet::fixtures
