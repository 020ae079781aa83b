// What runs inside the jobs that job_test.cpp starts. Each rank works out on its own what a single
// process gives, and compares.
#include <mpi.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "core/internal/machine.h"
#include "core/internal/parallel.h"
#include "tests/vision/train/fixtures.h"

namespace linnet::fixtures {
namespace {

using distributed::DataParallel;
using distributed::rank;
using distributed::world_size;

constexpr double kTolerance = 1e-9;

bool is_last_rank() { return rank() == world_size() - 1; }

void expect_close(const nn::TensorMap& actual, const nn::TensorMap& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  const NoGrad no_grad;
  for (const auto& [name, tensor] : expected) {
    const Tensor gap = actual.at(name).to(DType::Float64) - tensor.to(DType::Float64);
    EXPECT_LE(max(abs(gap)).item<double>(), kTolerance) << name;
  }
}

nn::TensorMap gradients_of(const nn::Module& model) {
  nn::TensorMap gradients;
  for (const auto& [name, parameter] : model.named_parameters()) {
    if (parameter.grad().defined()) gradients[name] = parameter.grad();
  }
  return gradients;
}

Tensor shard_of(const Tensor& batch, int index = rank()) {
  const Range own = share(batch.size(0), index, world_size());
  return slice(batch, 0, own.begin, own.end);
}

std::shared_ptr<TinyNet> exact_net() {
  std::shared_ptr<TinyNet> network = tiny_net();
  network->to(DType::Float64);
  return network;
}

/// Like `shades`, but those at the given indices cannot be read.
data::Dataset shades_without(std::int64_t count, const std::vector<std::int64_t>& broken) {
  data::Source source{.classes = {"dark", "light"}, .read = [=](std::int64_t index) {
                        if (std::ranges::count(broken, index) > 0) throw Error("it is broken");
                        return shade(index % 2, count + index);
                      }};
  for (std::int64_t index = 0; index < count; ++index) source.labels.push_back(index % 2);
  return data::Dataset(source).with({.size = 8, .channels = 1, .mean = {0.3}, .deviation = {0.2}});
}

/// 26 images in batches of 8 leave a last batch of 2, which is fewer than three ranks.
Trainer exact_trainer(TrainOptions options, bool data_parallel) {
  options.network = exact_net();
  options.data_parallel = data_parallel;
  options.sync_batch_norm = true;
  // Three batches to score, of which the second cannot be read at its end.
  return Trainer(shades_without(26, {5}), shades_without(520, {511}), options);
}

TEST(Ranks, AMobileNetStepMatchesOneProcess) {
  const auto make = [](std::uint64_t seed) {
    manual_seed(seed);
    auto model = nn::create_model("mobilenet_small", {.classes = 3, .dropout = 0.2});
    model->to(DType::Float64);
    return model;
  };
  const auto alone = make(0);
  const auto shared = make(rank());
  DataParallel parallel(*shared, {.sync_batch_norm = true, .bucket_bytes = 1 << 16});
  manual_seed(5);
  // The second batch adds to the first one's gradients, and leaves one of three ranks empty.
  for (const std::int64_t size : {7, 2}) {
    // At 16 pixels the last batch norms would see two values, and magnify rounding to 1e-8.
    const Tensor images = randn({size, 3, 24, 24}, DType::Float64);
    const Tensor labels = randint(0, 3, {size});
    const RandomState before = random_state();
    const Tensor loss = cross_entropy((*alone)(images), labels);
    loss.backward();
    set_random_state(before);
    EXPECT_NEAR(
        parallel.backward(cross_entropy(parallel.forward(shard_of(images)), shard_of(labels))),
        loss.item<double>(), kTolerance);
  }
  expect_close(gradients_of(*shared), gradients_of(*alone));
  expect_close(shared->state(), alone->state());
}

TEST(Ranks, AnOwnLoopMatchesOneProcess) {
  // In order, these leave a rank with none of the first batch, and all with none of the second.
  const data::Dataset dataset = shades_without(26, {0, 1, 2, 3, 8, 9, 10, 11, 12, 13, 14, 15});
  for (const bool shuffle : {false, true}) {
    const data::LoaderOptions options{
        .batch_size = 8, .shuffle = shuffle, .augment = data::Augment::Flips, .seed = 0};
    const auto alone = exact_net();
    nn::SGD alone_optimizer(alone->parameters(), {.lr = 0.1, .momentum = 0.9});
    data::Loader whole(dataset, options);
    for (const auto& [images, labels] : whole) {
      alone_optimizer.zero_grad();
      cross_entropy((*alone)(images.to(DType::Float64)), labels).backward();
      alone_optimizer.step();
    }

    const auto shared = exact_net();
    nn::SGD optimizer(shared->parameters(), {.lr = 0.1, .momentum = 0.9});
    DataParallel parallel(*shared, {.sync_batch_norm = true});
    data::Loader shards = parallel.loader(dataset, options);
    for (const auto& [images, labels] : shards) {
      optimizer.zero_grad();
      parallel.backward(cross_entropy(parallel.forward(images.to(DType::Float64)), labels));
      optimizer.step();
    }
    expect_close(shared->state(), alone->state());
    EXPECT_NEAR(parallel.evaluate(dataset).loss, evaluate(*alone, dataset).loss, kTolerance);
  }
}

TEST(Ranks, UnsynchronisedBatchNormSeesEachShardUnlessOneHasASingleSample) {
  const auto make = [] {
    manual_seed(2);
    nn::Sequential model(nn::Linear(3, 4), nn::BatchNorm(4), nn::Linear(4, 2));
    model.to(DType::Float64);
    return model;
  };
  for (const bool single_sample : {false, true}) {
    nn::Sequential alone = make();
    nn::Sequential shared = make();
    const std::int64_t size = single_sample ? world_size() + 1 : 3 * world_size() + 1;
    const Tensor inputs = randn({size, 3}, DType::Float64);
    const Tensor labels = randint(0, 2, {size});
    std::vector<Tensor> outputs;
    outputs.reserve(world_size());
    for (int index = 0; index < world_size() && !single_sample; ++index) {
      outputs.push_back(alone(shard_of(inputs, index)));
    }
    cross_entropy(single_sample ? alone(inputs) : cat(outputs, 0), labels).backward();

    DataParallel parallel(shared);
    parallel.backward(cross_entropy(parallel.forward(shard_of(inputs)), shard_of(labels)));
    expect_close(gradients_of(shared), gradients_of(alone));
  }
}

struct Branches : nn::Module {
  Tensor forward(const Tensor& x) override {
    return is_last_rank() ? x * frozen * everywhere * on_last_rank : x * frozen * everywhere;
  }
  Tensor everywhere = parameter("everywhere", ones({1}, DType::Float64));
  Tensor frozen = parameter("frozen", ones({1}, DType::Float64)).set_requires_grad(false);
  Tensor on_last_rank = parameter("on_last_rank", ones({1}, DType::Float64));
  Tensor unused = parameter("unused", ones({1}, DType::Float32));
};

TEST(Ranks, OnlyParametersThatSomeRankReachesGetAGradient) {
  Branches model;
  int hook_calls = 0;
  model.everywhere.on_grad_ready([&](const Tensor&) { ++hook_calls; });
  DataParallel parallel(model, {.bucket_bytes = 1});
  // The ranks count for 1, 2 and 3, whatever the sizes of their shards.
  const double total = world_size() * (world_size() + 1) / 2.0;
  parallel.backward(mean(parallel.forward(full({2}, 6, DType::Float64))), rank() + 1);
  expect_close(gradients_of(model),
               {{"everywhere", full({1}, 6)},
                {"on_last_rank", full({1}, 6 * world_size() / total, DType::Float64)}});
  mean(model(ones({2}, DType::Float64))).backward();
  EXPECT_EQ(hook_calls, 2);
}

TEST(Ranks, TheTrainerMatchesOneProcess) {
  const Scratch here;
  Classifier(exact_net(), {.classes = {"dark", "light"}}).save(here / "weights");
  for (const bool frozen : {false, true}) {
    TrainOptions options = tiny_run();
    options.epochs = 2;
    options.weights = here / "weights";
    options.freeze_backbone = frozen;
    Trainer alone = exact_trainer(options, false);
    Trainer shared = exact_trainer(options, true);
    const TrainResult expected = alone.run();
    const TrainResult result = shared.run();

    expect_close(shared.classifier().network().state(), alone.classifier().network().state());
    EXPECT_NEAR(result.epochs.at(1).train_loss, expected.epochs.at(1).train_loss, kTolerance);
    EXPECT_NEAR(result.evaluation.loss, expected.evaluation.loss, kTolerance);
    EXPECT_EQ(result.evaluation.confusion, expected.evaluation.confusion);
    EXPECT_EQ(result.evaluation.images.size(), 519);
    EXPECT_EQ(result.skipped.size(), 2);
  }
}

TEST(Ranks, ScoreTheModelOfRank0WithFrozenEarlyStages) {
  const auto check_score = [](const EpochReport& report, Trainer& trainer) {
    const Evaluation alone = evaluate(trainer.classifier().network(), trainer.data().validation);
    EXPECT_NEAR(report.validation_loss, alone.loss, kTolerance) << report.epoch;
  };
  Trainer(shades(24), shades(8, 24),
          {.model = "mobilenet_tiny",
           .epochs = 3,
           .batch_size = 12,
           .on_epoch = check_score,
           .freeze_early_stages = true})
      .run();
}

TEST(Ranks, ResumeTheRunOfOneProcessFromAFolderThatOnlyRank0Has) {
  Trainer unbroken = exact_trainer(tiny_run(), false);
  unbroken.run();

  const Scratch here;  // Each rank has its own.
  TrainOptions options = tiny_run(here / "run");
  options.resume = true;
  options.on_step = [](const StepReport& report, Trainer& trainer) {
    if (report.step == 5 || (report.step == 7 && is_last_rank())) trainer.request_stop();
  };
  if (rank() == 0) exact_trainer(options, false).run();

  options.checkpoint_seconds = is_last_rank() ? 0 : 1000;
  Trainer trainer = exact_trainer(options, true);
  EXPECT_TRUE(trainer.resumed());
  EXPECT_FALSE(trainer.run().finished);
  EXPECT_TRUE(trainer.run().finished);
  expect_close(trainer.classifier().network().state(), unbroken.classifier().network().state());
  EXPECT_EQ(fs::exists(here / "run"), rank() == 0);
}

TEST(Ranks, ThatDisagreeAllGetAnError) {
  const std::string culprit = fmt::format("rank {}", world_size() - 1);
  TrainOptions options = tiny_run();
  if (is_last_rank()) options.lr = 0.5;
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with(culprit, "lr is 0.5, not 0.1"));
  EXPECT_THAT([&] { Trainer(shades(is_last_rank() ? 50 : 40), tiny_run()); },
              throws_with(culprit, "train_images is 40 images"));
  if (is_last_rank()) options.weights = "absent";
  EXPECT_THAT([&] { Trainer(shades(40), options); }, throws_with(culprit, "absent"));
  EXPECT_THAT([&] { DataParallel(*tiny_net(is_last_rank() ? 3 : 2)); },
              throws_with(culprit, "the set of parameters"));

  const auto network = tiny_net();
  DataParallel parallel(*network);
  const auto part_ways = [&] {
    if (is_last_rank()) {
      parallel.evaluate(shades(4));
    } else {
      parallel.forward(ones({2, 1, 8, 8}));
    }
  };
  EXPECT_THAT(part_ways, throws_with("out of step", "forward", "evaluate"));
}

TEST(Ranks, DivideTheCpusOfAHost) {
  const int ranks = world_size();
  EXPECT_LE(num_threads(), std::max<int>(1, std::ssize(cpu_allowance().cores) / ranks));
}

// The others are then waiting for batch norm's sums, with buckets on their way.
TEST(OneRank, FailsDuringBackward) {
  const auto network = tiny_net();
  network->head.parameters().front().on_grad_ready([](const Tensor&) {
    if (is_last_rank()) throw Error("the last rank gives up");
  });
  DataParallel parallel(*network, {.sync_batch_norm = true, .bucket_bytes = 1});
  EXPECT_GT(parallel.backward(mean(abs(parallel.forward(randn({2, 1, 8, 8}))))), 0);
}

TEST(SlowRank, IsWaitedFor) {
  const auto network = tiny_net();
  if (is_last_rank()) sleep(2);
  EXPECT_NO_THROW(DataParallel{*network});
}

TEST(StoppedRank, IsTheLast) {
  const auto network = tiny_net();
  if (is_last_rank()) raise(SIGSTOP);
  const DataParallel parallel(*network);
  ADD_FAILURE() << "a stopped rank took part";
}

}  // namespace
}  // namespace linnet::fixtures

// Only the tests that start jobs run by default. With --own-mpi, this is a host that uses MPI
// itself.
int main(int argc, char** argv) {
  GTEST_FLAG_SET(filter, "Job.*");
  GTEST_FLAG_SET(color, "no");  // mpirun gives each rank a terminal.
  ::testing::InitGoogleMock(&argc, argv);
  const bool own_mpi = argc > 1 && std::string_view(argv[1]) == "--own-mpi";
  if (own_mpi) MPI_Init(&argc, &argv);
  const int status = RUN_ALL_TESTS();
  if (own_mpi) MPI_Finalize();
  return status;
}
