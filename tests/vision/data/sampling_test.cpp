#include "tests/vision/data/fixtures.h"

namespace linnet::data {
namespace {

Numbers loaded_indices(Loader& loader) {
  Numbers order;
  for (const Batch& batch : loader) std::ranges::copy(batch.indices, std::back_inserter(order));
  return order;
}

Sampler always(const Numbers& indices) {
  return [indices](const Dataset&, Generator&) { return indices; };
}

TEST(Loader, ASamplerSetsTheOrderAndTheLengthOfAnEpoch) {
  const Dataset dataset = noise_dataset(4, 2, 1);
  const Numbers order = {3, 3, 0, 1, 3, 2, 0, 0};
  Loader loader(dataset, {.batch_size = 3, .shuffle = true, .sampler = always(order)});
  EXPECT_EQ(loader.size(), 3);
  EXPECT_EQ(loaded_indices(loader), order);

  int calls = 0;
  Loader growing(dataset,
                 {.sampler = [&](const Dataset&, Generator&) { return Numbers(++calls); }});
  growing.load(0, 0);
  EXPECT_ERROR(growing.load(1, 0), "gave 2 indices for epoch 1, but 1 before");
  EXPECT_ERROR(Loader(dataset, {.sampler = always({4})}), "index 4, which is outside");
  EXPECT_ERROR(Loader(dataset, {.balance = true, .sampler = always({0})}), "either balance or");
}

TEST(Loader, AWeightedSamplerDrawsInProportion) {
  const Dataset dataset = noise_dataset(4, 2, 1);
  Loader loader(dataset,
                {.batch_size = 4000, .seed = 1, .sampler = weighted_sampler({0, 1, 0, 3}, 4000)});
  const Numbers drawn = loader.planned_indices(0, 0);
  EXPECT_NEAR(std::ranges::count(drawn, 1), 1000, 90);
  EXPECT_EQ(std::ranges::count(drawn, 1) + std::ranges::count(drawn, 3), 4000);
  EXPECT_NE(loader.planned_indices(1, 0), drawn);
  EXPECT_ERROR(Loader(dataset, {.sampler = weighted_sampler({1})}), "1 weights, but 4 samples");
  EXPECT_ERROR(weighted_sampler({1, -1}), "a weight is -1");
  EXPECT_ERROR(weighted_sampler({0}), "sum to 0");
}

TEST(Loader, StandInsComeFromWhatTheSamplerDrew) {
  const Dataset dataset(9, [](std::int64_t i) {
    if (i == 2) throw Error("gone");
    return Sample{Image(1, 1)};
  });
  EXPECT_EQ(Loader(dataset, {.sampler = always({2, 5, 2})}).load(0, 0).indices, (Numbers{5, 5, 5}));
  EXPECT_ERROR(Loader(dataset, {.sampler = always({2})}).load(0, 0), "such as #2: gone");
}

TEST(Loader, ASecondOneHasANewOrderUnlessItHasASeed) {
  const Dataset dataset = noise_dataset(30, 2, 1);
  const auto order = [&](std::optional<std::uint64_t> seed = {}) {
    return Loader(dataset, {.shuffle = true, .seed = seed}).planned_indices(0, 0);
  };
  manual_seed(4);
  const Numbers first = order(), second = order();
  EXPECT_NE(first, second);
  manual_seed(4);
  const Loader plain(dataset);
  EXPECT_EQ(order(7), order(7));
  EXPECT_EQ(random_state().step, 0);
  EXPECT_EQ(order(), first);
  EXPECT_EQ(order(), second);
}

}  // namespace
}  // namespace linnet::data
