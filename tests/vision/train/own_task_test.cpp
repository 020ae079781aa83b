#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

/// A pair of images and a gain. The targets are the gain times their difference, at each pixel, and
/// the gain itself.
data::Sample change_of(std::int64_t index) {
  const data::Image before = square_image(index);
  const data::Image after = square_image(index + 500);
  const auto gain = static_cast<float>(1 + index % 2);
  const Tensor change = gain * (data::preprocess(after, {}) - data::preprocess(before, {}))[0];
  return {before,
          {{"after", data::Picture(after)}, {"gain", data::Values(full({1}, gain))}},
          {{"change", data::PixelMap(change)}, {"gain", data::Values(full({1}, gain))}}};
}

struct ChangeNet : nn::Module {
  std::vector<Tensor> forward_all(const std::vector<Tensor>& inputs) override {
    const Tensor gain = reshape(inputs.at(2), {-1, 1, 1, 1});
    return {conv(cat({inputs[0], inputs[1]}, 1)) * gain, echo(inputs[2])};
  }

  nn::Conv2d& conv = child("conv", nn::Conv2d(2, 1, 1));
  nn::Linear& echo = child("echo", nn::Linear(1, 1));
};

struct Change : Task {
  std::string name() const override { return "change"; }
  data::TargetKind target_kind() const override { return data::TargetKind::Custom; }
  std::unique_ptr<nn::Module> network(const ModelInfo&) const override {
    return std::make_unique<ChangeNet>();
  }
  Tensor batch_loss(const std::vector<Tensor>& outputs, const data::Batch& batch,
                    const TaskModel&) const override {
    return mse_loss(outputs[0], batch.targets.at("change")) +
           mse_loss(outputs[1], batch.targets.at("gain"));
  }
  void summarise(TaskScores& scores, const data::Dataset&, const ModelInfo&) const override {
    scores.metrics = {{"fit", -scores.loss}};
  }
};

TrainOptions change_run(const fs::path& out) {
  return {.preprocessing = {.mean = {0.2}, .deviation = {0.25}},
          .transform = data::Compose{data::RandomHorizontalFlip(), data::RandomQuarterTurn()},
          .epochs = 40,
          .batch_size = 8,
          .lr = 0.2,
          .weight_decay = 0,
          .out = out,
          .resume = true,
          .mixed_precision = false,
          .task = std::make_shared<Change>()};
}

TEST(OwnTask, TakesPairsSideInputsAndFloatMapsAndShips) {
  const Scratch scratch;
  const data::Dataset dataset(40, change_of);
  Trainer trainer(dataset, change_run(scratch / "unbroken"));
  EXPECT_LT(trainer.run().evaluation.loss, 1e-3);

  TrainOptions options = change_run(scratch / "broken");
  options.on_step = [](const StepReport& report, Trainer& self) {
    if (report.step == 7) self.request_stop();
  };
  EXPECT_FALSE(Trainer(dataset, options).run().finished);
  Trainer(dataset, options).run();
  EXPECT_TRUE(same_values(nn::load_tensors(scratch / "broken/model.safetensors"),
                          trainer.predictor().network().state()));

  const data::Sample unseen = change_of(101);
  const std::vector truth = unseen.targets.get("change").tensor().to_vector<double>();
  trainer.predictor().captured().save(scratch / "graph");
  for (const char* file : {"unbroken/model.safetensors", "graph"}) {
    const auto shipped = InferenceModel::load(scratch / file, options.task);
    EXPECT_THAT(shipped.predict_sample(unseen).values, Pointwise(DoubleNear(0.02), truth));
    EXPECT_THAT([&] { shipped.predict(unseen.image); },
                throws_with("2 inputs beside the image", "predict_sample"));
    EXPECT_THAT([&] { InferenceModel::load(scratch / file); },
                throws_with("'change'", "task of its own"));
  }
  EXPECT_THAT(
      Predictor::load(scratch / "unbroken", {.task = options.task}).predict_sample(unseen).values,
      Pointwise(DoubleNear(0.02), truth));
  const QuantizedPredictor int8 = quantize_predictor(trainer.predictor(), trainer.data());
  EXPECT_LT(int8.after.value().loss, 5e-3);
  options = change_run(scratch / "smooth");
  options.label_smoothing = 0.1;
  EXPECT_THAT([&] { Trainer(dataset, options); }, throws_with("does not smooth"));
  EXPECT_THAT([&] { Trainer(dataset, TrainOptions()); }, throws_with("no built-in task"));
}

TEST(OwnTask, AFrozenBackboneKeepsEveryTargetWithItsFeatures) {
  struct Twice : Task {
    std::string name() const override { return "twice"; }
    data::TargetKind target_kind() const override { return data::TargetKind::Custom; }
    Tensor batch_loss(const std::vector<Tensor>& outputs, const data::Batch& batch,
                      const TaskModel&) const override {
      EXPECT_EQ(batch.targets.at("index").to_vector<std::int64_t>(), batch.indices);
      return cross_entropy(outputs[0], batch.labels);
    }
    void summarise(TaskScores& scores, const data::Dataset&, const ModelInfo&) const override {
      scores.metrics = {{"fit", -scores.loss}};
    }
  };
  const auto samples = [](std::int64_t first) {
    return data::Dataset(300, [first](std::int64_t i) {
      return data::Sample{shade(i % 2, first + i),
                          {},
                          {{"label", data::Label(i % 2)},
                           {"index", data::Label(i)},
                           {"ragged", data::Values(ones({i < 256 ? 1 : 2}))}}};
    });
  };
  TrainOptions options = tiny_run();
  options.freeze_backbone = true;
  options.task = std::make_shared<Twice>();
  Trainer trainer(samples(0), samples(1000), options);
  EXPECT_EQ(trainer.options().views, 2);
  EXPECT_LT(trainer.run().evaluation.loss, 0.6);

  struct TwoOutputs : TinyNet {
    using TinyNet::TinyNet;
    std::vector<Tensor> forward_all(const std::vector<Tensor>& inputs) override {
      return {TinyNet::forward(inputs[0]), inputs[0]};
    }
  };
  options.network = std::make_shared<TwoOutputs>(2);
  EXPECT_TRUE(Trainer(samples(0), samples(1000), options).run().finished);
}

TEST(OwnSampler, ChoosesWhatTheTrainerSees) {
  TrainOptions options = tiny_run();
  options.epochs = 2;
  options.batch_size = 2;
  options.sampler = [](const data::Dataset&, Generator&) {
    return std::vector<std::int64_t>{5, 3, 5, 0};
  };
  std::vector<std::int64_t> seen;
  options.on_batch = [&](data::Batch& batch, Generator&) {
    seen.insert(seen.end(), batch.indices.begin(), batch.indices.end());
  };
  Trainer(shades(40), options).run();
  EXPECT_THAT(seen, ElementsAre(5, 3, 5, 0, 5, 3, 5, 0));
}

TEST(InferenceModel, GivesAdviceThatWorksForAPlainGraph) {
  const Scratch scratch;
  nn::Sequential network(nn::Conv2d(1, 2, 3), nn::GlobalAvgPool());
  deploy::save_graph(scratch / "graph", deploy::capture(network, zeros({1, 1, 8, 8})));
  EXPECT_THAT([&] { InferenceModel::load(scratch / "graph"); },
              throws_with("InferenceModel(graph, info)"));
  EXPECT_THAT([&] { Predictor::load(scratch / "graph"); },
              throws_with("InferenceModel(graph, info)"));
  const InferenceModel model(deploy::load_graph(scratch / "graph"), {.preprocessing = {.size = 8}});
  EXPECT_EQ(model.predict(shade(0, 0)).probabilities.size(), 2);
}

TEST(Options, ANormalisationThatTheCallerSetsIsKeptThoughItHidesTheImages) {
  data::Source source{.classes = {"dark", "light"}, .read = [](std::int64_t index) {
                        data::Image image(8, 1, 16);
                        std::ranges::copy(shade(index % 2, index).values(),
                                          image.values<std::uint16_t>().begin());
                        return image;
                      }};
  for (std::int64_t index = 0; index < 20; ++index) source.labels.push_back(index % 2);
  const Trainer trainer(
      data::Dataset(source),
      {.preprocessing = {.mean = {0.5}, .deviation = {0.25}, .range = {0, 65535}}});
  EXPECT_THAT(trainer.options().preprocessing.mean, ElementsAre(0.5));
  EXPECT_EQ(trainer.options().preprocessing.range.white, 65535);
  EXPECT_THAT(trainer.data().findings,
              ::testing::Contains(::testing::Field(&data::Finding::kind, "range")));
}

}  // namespace
}  // namespace linnet::fixtures
