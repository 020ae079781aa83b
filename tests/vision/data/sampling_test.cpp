#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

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

/// Waits up to ten seconds for other threads to raise the count that far.
bool reaches(const std::atomic<int>& count, int wanted) {
  for (int i = 0; i < 10000 && count < wanted; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return count == wanted;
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

TEST(Loader, ReplacementsComeFromWhatTheSamplerDrew) {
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

TEST(Loader, TheNextBatchLoadsInTheBackground) {
  std::atomic<int> edits = 0;
  const auto count = [&](Image&, Generator&) { ++edits; };
  Loader first(noise_dataset(12, 4, 1),
               {.batch_size = 4, .transform = count, .background_threads = 2});
  first.load(0, 0);
  Loader moved = std::move(first);
  ASSERT_TRUE(reaches(edits, 8));
  EXPECT_EQ(moved.load(0, 1).indices, (Numbers{4, 5, 6, 7}));
  ASSERT_TRUE(reaches(edits, 12));
  moved.load(0, 2);
  EXPECT_EQ(edits, 12);
}

TEST(Loader, TheCallerLoadsWhatTheBackgroundHasNotClaimed) {
  // Sample 4 holds the background thread until the rest of its batch has been read.
  std::atomic<int> started = 0, others = 0;
  const Dataset dataset(8, [&](std::int64_t i) {
    if (i == 4) {
      ++started;
      EXPECT_TRUE(reaches(others, 3));
    }
    others += i > 4 ? 1 : 0;
    return Sample{flat_image(1, 1, i)};
  });
  Loader loader(dataset, {.batch_size = 4, .background_threads = 1});
  loader.load(0, 0);
  ASSERT_TRUE(reaches(started, 1));
  EXPECT_THAT(levels_of(loader.load(0, 1).images), ElementsAre(4, 5, 6, 7));
}

TEST(Loader, BackgroundThreadsChangeNoBit) {
  const Dataset dataset = Dataset(23, [](std::int64_t i) {
                            if (i % 7 == 3) throw Error("gone");
                            return Sample{noise_image({18, 24}, 3, i), {}, {{"id", Label(i)}}};
                          }).with({.size = 10});
  const auto batches = [&](int threads, bool shuffle, Shard shard) {
    Loader loader(dataset, {.batch_size = 3,
                            .shuffle = shuffle,
                            .augment = Augment::Aerial,
                            .seed = 2,
                            .shard = shard,
                            .background_threads = threads});
    std::vector<std::tuple<std::vector<float>, Numbers, std::size_t>> all;
    for (const int at : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 2, 11, 11, 12, 0}) {
      const Batch batch = loader.load(at / 8, at % 8);
      all.emplace_back(batch.images.to_vector<float>(), batch.labels.to_vector<std::int64_t>(),
                       loader.skipped().size());
    }
    return all;
  };
  for (const bool shuffle : {false, true}) {
    for (const Shard shard : {Shard(), Shard{2, 4}})
      EXPECT_TRUE(batches(3, shuffle, shard) == batches(0, shuffle, shard));
  }
}

TEST(Loader, AnErrorInTheBackgroundWaitsForItsBatch) {
  std::atomic<int> thrown = 0;
  const Dataset dataset(6, [&](std::int64_t i) {
    if (i == 3) throw std::out_of_range(std::to_string(++thrown));
    return Sample{Image(1, 1)};
  });
  Loader loader(dataset, {.batch_size = 2, .background_threads = 1});
  loader.load(0, 0);
  ASSERT_TRUE(reaches(thrown, 1));
  EXPECT_THROW(loader.load(0, 1), std::out_of_range);
  EXPECT_EQ(thrown, 1);
  EXPECT_EQ(loader.load(0, 2).indices, (Numbers{4, 5}));
}

TEST(ForkedLoader, DoesNotWaitForItsParentsThreads) {
  std::atomic<int> started = 0, forked = 0;
  const pid_t parent = getpid();
  const Dataset dataset(4, [&](std::int64_t i) {
    if (i == 2 && getpid() == parent) {
      ++started;
      reaches(forked, 1);
    }
    return Sample{Image(1, 1)};
  });
  Loader loader(dataset, {.batch_size = 2, .background_threads = 1});
  loader.load(0, 0);
  ASSERT_TRUE(reaches(started, 1));
  const pid_t child = fork();
  if (child == 0) {
    alarm(10);
    _exit(loader.load(0, 1).indices == Numbers{2, 3} ? 0 : 1);
  }
  ++forked;
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace linnet::data
