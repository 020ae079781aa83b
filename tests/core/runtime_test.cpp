#include <gmock/gmock.h>
#include <linnet/random.h>
#include <linnet/runtime.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "core/internal/pool.h"

namespace linnet {
namespace {

TEST(Random, DependsOnTheSeedAndNotOnThreads) {
  const int threads = num_threads();
  const auto draw = [](std::uint64_t seed, int count) {
    set_num_threads(count);
    manual_seed(seed);
    return randn({20000}).to_vector<float>();
  };
  EXPECT_EQ(draw(1, 1), draw(1, 7));
  EXPECT_NE(draw(1, 1), draw(2, 1));
  set_num_threads(threads);
}

TEST(Random, ResumesFromAState) {
  const RandomState state = random_state();
  const std::vector<float> first = rand({4}).to_vector<float>();
  EXPECT_NE(rand({4}).to_vector<float>(), first);
  set_random_state(state);
  EXPECT_EQ(rand({4}).to_vector<float>(), first);
}

TEST(Random, HasTheRightMoments) {
  const auto expect_moments = [](const Tensor& draws, double mean, double mean_square) {
    double sum = 0;
    double squares = 0;
    for (const double value : draws.to_vector<double>()) {
      sum += value;
      squares += value * value;
    }
    EXPECT_NEAR(sum / static_cast<double>(draws.numel()), mean, 0.01);
    EXPECT_NEAR(squares / static_cast<double>(draws.numel()), mean_square, 0.02);
  };
  manual_seed(0);
  expect_moments(randn({200000}), 0, 1);
  expect_moments(rand({200000}), 0.5, 1.0 / 3);
  expect_moments(randint(-1, 2, {200000}), 0, 2.0 / 3);
}

TEST(Random, AGeneratorDrivesTheStandardLibrary) {
  static_assert(std::uniform_random_bit_generator<Generator>);
  const Shape sorted = arange(50).to_vector<std::int64_t>();
  const auto shuffled = [&](std::uint64_t seed) {
    Shape order = sorted;
    std::shuffle(order.begin(), order.end(), Generator(seed));
    return order;
  };
  EXPECT_EQ(shuffled(1), shuffled(1));
  EXPECT_NE(shuffled(1), shuffled(2));

  Generator generator(0);
  std::gamma_distribution<double> gamma(3);
  double total = 0;
  for (int i = 0; i < 10000; ++i) total += gamma(generator);
  EXPECT_NEAR(total / 10000, 3, 0.1);
}

TEST(Runtime, RejectsABadThreadCount) { EXPECT_THROW(set_num_threads(0), Error); }

TEST(Pool, BlocksAreAlignedAndDisjoint) {
  Generator generator(0);
  std::vector<std::pair<Buffer, std::size_t>> blocks(32);
  for (int round = 0; round < 1000; ++round) {
    const std::int64_t slot = generator.below(32);
    auto& [buffer, bytes] = blocks[slot];
    const std::vector<std::byte> expected(bytes, static_cast<std::byte>(slot));
    ASSERT_TRUE(std::equal(expected.begin(), expected.end(), buffer.data()));
    bytes = 1 + generator.below(300000);
    buffer = Buffer(bytes);
    ASSERT_EQ(reinterpret_cast<std::uintptr_t>(buffer.data()) % 64, 0);
    std::memset(buffer.data(), static_cast<int>(slot), bytes);
    if (round % 100 == 0) release_cached_memory();
  }
}

TEST(Pool, SmallBlocksKeepOutOfTheWayOfLargeOnes) {
#ifdef LINNET_SANITIZE
  GTEST_SKIP() << "sanitizer builds bypass the pool";
#endif
  const Buffer large(10 << 20);
  const Buffer small(200 << 10);
  EXPECT_GT(small.data() - large.data(), 200 << 20);
}

TEST(Pool, ReusesMemoryAcrossSizesWithoutPageFaults) {
#ifdef LINNET_SANITIZE
  GTEST_SKIP() << "sanitizer builds bypass the pool";
#endif
  const auto faults_to_fill = [](std::size_t count, std::size_t bytes) {
    rusage before{};
    rusage after{};
    std::vector<Buffer> buffers(count);
    getrusage(RUSAGE_SELF, &before);
    for (Buffer& buffer : buffers) {
      buffer = Buffer(bytes);
      std::memset(buffer.data(), 1, bytes);
    }
    getrusage(RUSAGE_SELF, &after);
    return after.ru_minflt - before.ru_minflt;
  };
  faults_to_fill(32, 4 << 20);
  EXPECT_LT(faults_to_fill(2, 60 << 20), 8);
}

}  // namespace
}  // namespace linnet
