#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

void usual_step(TrainStep& step) {
  step.backward(step.loss(step.forward()));
  step.update();
}

/// Its state is the count of updates, by which it scales the learning rate down.
struct Slowing : TrainHook {
  void before_step(TrainStep& step) override { step.lr /= 1 + count.item<double>(); }
  void after_update(TrainStep& /*step*/) override { count += 1; }
  nn::TensorMap state() const override { return {{"count", count}}; }
  void load_state(const nn::TensorMap& state) override { count.copy_(state.at("count")); }

  Tensor count = zeros({});
};

using Edit = std::function<void(TrainOptions&)>;

nn::TensorMap trained_with(const Edit& edit) {
  TrainOptions options = tiny_run();
  edit(options);
  Trainer(shades(40), options).run();
  return options.network->state();
}

TEST(Hooks, EachPartOfARecipeChangesTheRunAndResumesToTheSameBits) {
  const std::map<std::string, Edit> parts = {
      {"mixup", [](auto& o) { o.mixup = 0.4; }},
      {"cutmix", [](auto& o) { o.cutmix = 1; }},
      {"ema", [](auto& o) { o.ema = 0.7; }},
      {"clip", [](auto& o) { o.clip = 0.01; }},
      {"accumulate", [](auto& o) { o.accumulate = 3; }},
      {"schedule", [](auto& o) { o.schedule = "one_cycle"; }},
      {"batch",
       [](auto& o) {
         o.on_batch = [](data::Batch& batch, Generator& generator) {
           batch.images = batch.images + generator.uniform() * randn(batch.images.shape());
         };
       }},
      {"step",
       [](auto& o) {
         o.step = [](TrainStep& step) {
           const Tensor logits = step.forward()[0];
           step.backward(step.loss(logits) + step.generator.uniform() * mean(logits * logits));
           step.update();
         };
       }},
      {"hook", [](auto& o) { o.hooks = {std::make_shared<Slowing>()}; }}};
  std::map<std::string, Edit> recipes = parts;
  recipes["all"] = [&](TrainOptions& options) {
    for (const auto& part : parts) part.second(options);
  };
  const nn::TensorMap plain = trained_with([](auto&) {});
  for (const auto& entry : recipes) {
    const nn::TensorMap unbroken = trained_with(entry.second);
    EXPECT_FALSE(same_values(unbroken, plain)) << entry.first;
    const Scratch scratch;
    for (bool finished = false; !finished;) {
      TrainOptions options = tiny_run(scratch.path());
      entry.second(options);
      options.resume = true;
      options.on_step = [](const StepReport& report, Trainer& trainer) {
        if (report.step % 5 == 0 || report.step == 8) trainer.request_stop();
      };
      options.on_epoch = [](const EpochReport&, Trainer& trainer) { trainer.request_stop(); };
      finished = Trainer(shades(40), options).run().finished;
    }
    EXPECT_TRUE(same_values(nn::load_tensors(scratch / "model.safetensors"), unbroken))
        << entry.first;
  }
}

TEST(Hooks, AResumeTakesTheOptionsButNeedsTheProgramsOwnParts) {
  const Scratch scratch;
  TrainOptions options = tiny_run(scratch.path());
  options.mixup = 0.3;
  options.step = usual_step;
  Trainer(shades(40), options).run();
  TrainOptions again = {.network = tiny_net(), .out = scratch.path(), .resume = true};
  EXPECT_THAT([&] { Trainer(shades(40), again); }, throws_with("own_step is false, but was true"));
  again.step = usual_step;
  EXPECT_EQ(Trainer(shades(40), again).options().mixup, 0.3);
}

TEST(Hooks, AStepOfOnesOwnCanBeTheTrainers) {
  EXPECT_TRUE(
      same_values(trained_with([](auto& o) { o.step = usual_step; }), trained_with([](auto&) {})));
  EXPECT_THAT([] { trained_with([](auto& o) { o.step = [](TrainStep&) {}; }); },
              throws_with("has to call step.backward"));
}

TEST(Hooks, TheLabelsAndTheirNamedTargetAreOne) {
  const nn::TensorMap by_labels = trained_with([](TrainOptions& options) {
    options.on_batch = [](data::Batch& batch, Generator&) { batch.labels = 1 - batch.labels; };
    options.step = [](TrainStep& step) {
      EXPECT_TRUE(step.batch.targets.at("label").is_same(step.batch.labels));
      usual_step(step);
    };
  });
  const nn::TensorMap by_name = trained_with([](TrainOptions& options) {
    options.step = [](TrainStep& step) {
      step.batch.targets["label"] = 1 - step.batch.labels;
      usual_step(step);
    };
  });
  EXPECT_TRUE(same_values(by_labels, by_name));
  EXPECT_FALSE(same_values(by_name, trained_with([](auto&) {})));
}

TEST(Hooks, AStopDoesNotRepeatBeforeScoring) {
  struct Stopping : TrainHook {
    void before_scoring(nn::Module& /*network*/) override {
      if (++calls == 1) trainer->request_stop();
    }
    Trainer* trainer = nullptr;
    int calls = 0;
  };
  const auto hook = std::make_shared<Stopping>();
  TrainOptions options = tiny_run();
  options.hooks = {hook};
  Trainer trainer(shades(40), options);
  hook->trainer = &trainer;
  EXPECT_FALSE(trainer.run().finished);
  EXPECT_TRUE(trainer.run().finished);
  EXPECT_EQ(hook->calls, 3);
}

TEST(Hooks, BatchNormIsMeasuredWithoutTheProgramsTransform) {
  const auto statistics = [](const data::Transform& transform) {
    return trained_with([&](TrainOptions& options) {
             options.augment = data::Augment::None;
             options.transform = transform;
             options.step = [](TrainStep& step) { step.backward(step.loss(step.forward())); };
           })
        .at("norm.running_var")
        .to_vector<double>();
  };
  EXPECT_EQ(statistics(data::RandomErasing()), statistics({}));
}

TEST(Hooks, WhatCannotBeObeyedIsRefused) {
  EXPECT_THAT([] { trained_with([](auto& o) { o.views = 2; }); }, throws_with("freeze_backbone"));
  EXPECT_THAT(
      [] {
        trained_with([](auto& o) {
          o.mixup = 1;
          o.batch_size = 1;
        });
      },
      throws_with("batch_size must be 2 or more"));
  const auto none = [](const data::Dataset&, Generator&) { return std::vector<std::int64_t>(); };
  EXPECT_THAT([&] { trained_with([&](auto& o) { o.sampler = none; }); }, throws_with("no index"));
}

TEST(Hooks, OptionsPrevailOverAShortRecipeAndAnEarlierSplit) {
  const Trainer trainer(data::split(shades(40), {}), {.model = "mobilenet_tiny",
                                                      .preprocessing = {.size = 16},
                                                      .augment = data::Augment::Shifts,
                                                      .validation_fraction = 0.5,
                                                      .epochs = 2});
  EXPECT_TRUE(trainer.options().shifts);
  EXPECT_EQ(trainer.data().validation.size(), 20);
}

TEST(OwnLoop, TheDirectionOfTheMetricIsStored) {
  const Scratch scratch;
  TrainOptions options = tiny_run(scratch.path());
  options.metric = {
      "size",
      [](const Tensor& outputs, const Tensor&) { return mean(abs(outputs)).item<double>(); }, true};
  Trainer(shades(40), options).run();
  EXPECT_TRUE(Checkpoint::load(scratch / "checkpoint.safetensors").history.lower_is_better);
  options.resume = true;
  options.metric.lower_is_better = false;
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("lower_is_better is false"));
}

TEST(Hooks, MixingGivesEachTargetItsShareOfThePixels) {
  for (const bool cuts : {false, true}) {
    std::vector<double> shares;
    trained_with([&](TrainOptions& options) {
      options.epochs = 60;
      options.lr = 1e-3;
      (cuts ? options.cutmix : options.mixup) = 0.5;
      options.on_batch = [](data::Batch& batch, Generator&) {
        batch.images = ones(batch.images.shape()) * reshape(batch.labels, {-1, 1, 1, 1});
      };
      options.step = [&](TrainStep& step) {
        const double share = shares.emplace_back(step.mixed_share);
        const Tensor expected = (1 - share) * step.batch.labels.to(DType::Float32) +
                                share * step.mixed_with.labels.to(DType::Float32);
        EXPECT_THAT(mean(step.batch.images, {1, 2, 3}).to_vector<double>(),
                    Pointwise(DoubleNear(1e-6), expected.to_vector<double>()));
        if (cuts) {
          EXPECT_EQ(max(step.batch.images * (1 - step.batch.images)).item<double>(), 0);
        }
        const Tensor logits = step.forward()[0];
        const Tensor soft = stack({1 - expected, expected}, 1);
        EXPECT_NEAR(step.loss(logits).item<double>(),
                    cross_entropy(logits, soft, {.label_smoothing = 0.1}).item<double>(), 1e-5);
        step.backward(step.loss(logits));
      };
    });
    if (cuts) continue;
    // Beta(0.5, 0.5) has the mean 1/2 and the variance 1/8.
    EXPECT_NEAR(mean(from_vector(shares)).item<double>(), 0.5, 0.07);
    EXPECT_NEAR(var(from_vector(shares)).item<double>(), 0.125, 0.02);
  }
}

TEST(Hooks, TheAverageOfTheWeightsIsWhatIsScoredAndSaved) {
  const Scratch scratch;
  const auto network = tiny_net();
  TrainOptions options = tiny_run(scratch.path());
  options.network = network;
  options.ema = 0.75;
  Tensor average;
  options.on_step = [&](const StepReport&) {
    const Tensor weight = network->head.weight().detach().clone();
    average = average.defined() ? 0.75 * average + 0.25 * weight : weight;
  };
  Trainer trainer(shades(40), options);
  const TrainResult result = trainer.run();
  const Tensor saved = nn::load_tensors(scratch / "model.safetensors").at("head.weight");
  EXPECT_THAT(saved.to_vector<double>(), Pointwise(DoubleNear(1e-6), average.to_vector<double>()));
  EXPECT_EQ(network->head.weight().to_vector<float>(), saved.to_vector<float>());
  EXPECT_EQ(result.evaluation.loss, evaluate(*network, trainer.data().validation).loss);
  EXPECT_THAT(result.findings, ::testing::IsEmpty());
  options = tiny_run();
  options.ema = 0.999;
  EXPECT_THAT(Trainer(shades(40), options).data().findings.at(0).message,
              ::testing::HasSubstr("12 updates, 99%"));
}

/// A linear model and plain SGD, whose steps can be worked out.
TrainOptions linear_run(std::int64_t batch_size) {
  manual_seed(0);
  TrainOptions options = tiny_run();
  options.network = std::make_shared<nn::Sequential>(nn::Flatten(), nn::Linear(64, 2));
  options.batch_size = batch_size;
  options.mixed_precision = false;
  options.make_optimizer = [](const auto& groups) { return std::make_unique<nn::SGD>(groups); };
  return options;
}

Tensor all_parameters(const nn::Module& network) {
  std::vector<Tensor> parts;
  for (const Tensor& parameter : network.parameters()) parts.push_back(flatten(parameter.detach()));
  return cat(parts);
}

TEST(Hooks, AccumulatedBatchesAreOneLargeBatch) {
  const TrainOptions whole = linear_run(24);
  TrainOptions parts = linear_run(8);
  parts.accumulate = 3;
  const TrainResult expected = Trainer(shades(40), whole).run();
  const TrainResult result = Trainer(shades(40), parts).run();
  EXPECT_THAT(all_parameters(*parts.network).to_vector<double>(),
              Pointwise(DoubleNear(1e-6), all_parameters(*whole.network).to_vector<double>()));
  EXPECT_NEAR(result.epochs[0].train_loss, expected.epochs[0].train_loss, 1e-6);
}

TEST(Hooks, ClippingBoundsEachUpdate) {
  TrainOptions options = linear_run(8);
  options.clip = 0.01;
  options.schedule = "constant";
  options.warmup_steps = 0;
  Tensor before = all_parameters(*options.network);
  options.on_step = [&](const StepReport&) {
    const Tensor moved = all_parameters(*options.network) - before;
    EXPECT_NEAR(sqrt(sum(moved * moved)).item<double>(), 0.1 * 0.01, 1e-6);
    before = all_parameters(*options.network);
  };
  EXPECT_EQ(Trainer(shades(40), options).run().epochs.size(), 3);
}

TEST(Hooks, EachScheduleHasItsShape) {
  const auto rates = [](const std::string& schedule) {
    std::vector<double> all;
    TrainOptions options = linear_run(16);
    options.epochs = 4;
    options.lr = 1;
    options.schedule = schedule;
    options.warmup_steps = 2;
    options.step = [&](TrainStep& step) {
      all.push_back(step.lr);
      step.backward(step.loss(step.forward()));
    };
    Trainer(shades(40), options).run();
    return fmt::format("{:.2g}", fmt::join(all, " "));
  };
  EXPECT_EQ(rates("cosine"), "0.5 1 1 0.93 0.75 0.5 0.25 0.067");
  EXPECT_EQ(rates("linear"), "0.5 1 1 0.83 0.67 0.5 0.33 0.17");
  EXPECT_EQ(rates("step"), "0.5 1 1 1 0.1 0.1 0.01 0.01");
  EXPECT_EQ(rates("constant"), "0.5 1 1 1 1 1 1 1");
  EXPECT_EQ(rates("one_cycle"), "0.04 1 0.93 0.75 0.5 0.25 0.067 4e-06");
}

/// Trains up to `epochs` with the Trainer's parts but not the Trainer, from the checkpoint if there
/// is one.
nn::TensorMap own_loop(const fs::path& out, std::int64_t epochs) {
  const data::Splits splits = data::split(shades(40));
  const auto task = find_task("classify");
  const auto network = tiny_net();
  nn::AdamW optimizer(network->parameters(), {.lr = 0.1});
  Checkpoint state = {
      .info = {.classes = splits.train.classes(), .preprocessing = splits.train.preprocessing()}};
  if (fs::exists(out / "checkpoint")) {
    state = Checkpoint::load(out / "checkpoint");
    network->load_state(state.model);
    optimizer.load_state(state.optimizer);
    set_random_state(state.random);
  }
  Report report(state.info, splits);
  data::Loader loader(splits.train, {.batch_size = 8, .shuffle = true, .seed = 0});
  for (std::int64_t epoch = std::ssize(state.history.epochs); epoch < epochs; ++epoch) {
    network->train();
    loader.seek(epoch);
    for (const auto& [images, labels] : loader) {
      optimizer.zero_grad();
      cross_entropy((*network)(images), labels).backward();
      optimizer.step();
    }
    const TaskScores scores = score(*task, {*network, state.info}, splits.validation);
    if (state.history.add({}, scores, *network))
      report.set_best(*task, {*network, state.info}, scores);
    Checkpoint{state.info, network->state(), optimizer.state(), state.history, random_state()}.save(
        out / "checkpoint");
  }
  report.save(out / "report.html", state.history);
  state.history.save_metrics(out / "metrics.jsonl");
  return network->state();
}

TEST(OwnLoop, HasTheCheckpointTheScorerAndTheReport) {
  const Scratch unbroken;
  const Scratch broken;
  own_loop(broken.path(), 2);
  EXPECT_TRUE(same_values(own_loop(broken.path(), 4), own_loop(unbroken.path(), 4)));
  EXPECT_THAT(contents(broken / "report.html"),
              ::testing::AllOf(::testing::HasSubstr("best epoch 4 of 4"),
                               ::testing::HasSubstr("Confusion")));
  EXPECT_EQ(std::ranges::count(contents(broken / "metrics.jsonl"), '\n'), 4);
  EXPECT_EQ(
      Classifier::load(broken / "checkpoint", {.network = tiny_net()}).predict(shade(1, 99)).label,
      "light");
  fs::rename(broken / "checkpoint", broken / "checkpoint.safetensors");
  TrainOptions options = tiny_run(broken.path());
  options.resume = true;
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with("own loop"));
}

}  // namespace
}  // namespace linnet::fixtures
