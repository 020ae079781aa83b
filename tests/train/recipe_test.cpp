// The parts of a recipe that shorten a run: Muon, whitening, and a frozen backbone's kept features.
#include <atomic>

#include "tests/train/fixtures.h"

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
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("lion", "adamw or muon"));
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
  options.auto_precision = options.resume = true;
  EXPECT_NE(Trainer(shades(40), options).options().mixed_precision, mixed_precision_is_faster());
  options.pinned = {"mixed_precision"};
  EXPECT_EQ(Trainer(shades(40), options).options().mixed_precision, mixed_precision_is_faster());
}

TrainOptions frozen_run(const fs::path& out = {}) {
  TrainOptions options = tiny_run(out);
  options.freeze_backbone = true;
  options.epochs = 12;
  return options;
}

/// Runs, and returns how many images went through the backbone.
std::int64_t images_seen(Trainer& trainer, TrainResult& result) {
  std::int64_t images = 0;
  trainer.classifier().network().submodule("conv").on_forward(
      [&](const Tensor& input, const Tensor&) { images += input.size(0); });
  result = trainer.run();
  trainer.classifier().network().submodule("conv").on_forward({});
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

}  // namespace
}  // namespace linnet::fixtures
