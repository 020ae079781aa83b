#include <linnet/runtime.h>

#include <atomic>
#include <map>

#include <array>
#include "tests/vision/data/fixtures.h"

namespace linnet::data {
namespace {

Numbers next_order(Loader& loader) {
  Numbers order;
  for ([[maybe_unused]] const Batch& batch : loader) {
    order.insert(order.end(), loader.indices().begin(), loader.indices().end());
  }
  return order;
}

Numbers batch_sizes(Loader loader) {
  Numbers sizes;
  for (const auto& [images, labels] : loader) sizes.push_back(images.size(0));
  return sizes;
}

Dataset copies_of(const Image& image, std::int64_t count) {
  return {{"a"}, std::vector(count, image), Numbers(count)};
}

/// Ten images, of which those in `broken` cannot be read.
Dataset partly_broken(const std::set<std::int64_t>& broken) {
  return Dataset(Source{.classes = {"a"}, .labels = Numbers(10), .read = [=](std::int64_t i) {
                          if (broken.contains(i)) throw Error("gone");
                          return flat_image(2, 1, i);
                        }});
}

TEST(Loader, BatchesHoldThePreprocessedImages) {
  const Dataset dataset = noise_dataset(5, {9, 12}, 3).with({.size = {4, 6}, .mean = {0.5}});
  Loader loader(dataset, {.batch_size = 5, .shuffle = true});
  const Batch batch = *loader.begin();
  EXPECT_EQ(batch.images.shape(), (Shape{5, 3, 4, 6}));
  EXPECT_TRUE(batch.images.is_contiguous(Layout::ChannelsLast));
  EXPECT_EQ(batch.labels.dtype(), DType::Int64);
  std::vector<float> values;
  Numbers labels;
  for (const std::int64_t i : loader.indices()) {
    const auto one = preprocess(dataset.image(i), dataset.preprocessing()).to_vector<float>();
    values.insert(values.end(), one.begin(), one.end());
    labels.push_back(dataset.label(i));
  }
  EXPECT_EQ(batch.images.to_vector<float>(), values);
  EXPECT_EQ(batch.labels.to_vector<std::int64_t>(), labels);
}

TEST(Loader, EvenBatchesKeepTheOrderAndLeaveNoShortOne) {
  const Dataset dataset = noise_dataset(34, 4, 1);
  Loader plain(dataset, {.batch_size = 16, .shuffle = true, .seed = 1});
  Loader even(dataset, {.batch_size = 16, .shuffle = true, .seed = 1, .even_batches = true});
  const auto sizes_and_order = [](Loader& loader) {
    std::pair<Numbers, Numbers> seen;
    for (const Batch& batch : loader) {
      seen.first.push_back(batch.images.size(0));
      std::ranges::copy(loader.indices(), std::back_inserter(seen.second));
    }
    return seen;
  };
  const auto [sizes, order] = sizes_and_order(plain);
  EXPECT_EQ(sizes, (Numbers{16, 16, 2}));
  EXPECT_EQ(sizes_and_order(even), std::pair(Numbers{11, 11, 12}, order));
}

TEST(Loader, AlternateFlipsShowEachImageBothWaysInTurn) {
  const Dataset dataset = noise_dataset(40, 28, 1);
  const Tensor plain = Loader(dataset).begin()->images;
  Loader loader(dataset, {.augment = Augment::Flips, .alternate_flips = true, .shifts = false});
  const std::array epochs = {loader.begin()->images, loader.begin()->images,
                             loader.begin()->images};
  int mirrored_first = 0;
  for (std::int64_t i = 0; i < 40; ++i) {
    const auto values = [&](const Tensor& images) {
      return std::vector(images.data<float>() + i * 784, images.data<float>() + (i + 1) * 784);
    };
    std::vector<float> mirror = values(plain);
    for (auto line = mirror.begin(); line != mirror.end(); line += 28)
      std::reverse(line, line + 28);
    EXPECT_THAT((std::array{values(epochs[0]), values(epochs[1])}),
                testing::UnorderedElementsAre(values(plain), mirror));
    EXPECT_EQ(values(epochs[2]), values(epochs[0]));
    mirrored_first += values(epochs[0]) == mirror ? 1 : 0;
  }
  EXPECT_NEAR(mirrored_first, 20, 10);
}

TEST(Loader, PlannedIndicesAreThoseThatGetLoaded) {
  Loader loader(noise_dataset(23, 2, 1), {.batch_size = 7, .shuffle = true, .shard = {1, 2}});
  loader.seek(3);
  std::int64_t place = 0;
  for ([[maybe_unused]] const Batch& batch : loader) {
    EXPECT_NE(loader.planned_indices(4, 0), loader.indices());
    EXPECT_EQ(loader.planned_indices(3, place++), loader.indices());
  }
  EXPECT_THROW(loader.planned_indices(0, 4), Error);
}

TEST(Loader, NoImageIsLeftAloneInABatch) {
  const auto sizes = [](std::int64_t count, std::int64_t batch_size) {
    return batch_sizes(Loader(noise_dataset(count, 2, 1), {.batch_size = batch_size}));
  };
  EXPECT_THAT(sizes(101, 10), ElementsAre(10, 10, 10, 10, 10, 10, 10, 10, 10, 11));
  EXPECT_THAT(sizes(12, 10), ElementsAre(10, 2));
  EXPECT_THAT(sizes(1, 10), ElementsAre(1));
  EXPECT_THAT(sizes(2, 1), ElementsAre(1, 1));
  EXPECT_THAT(sizes(0, 10), ElementsAre());
}

TEST(Loader, EachEpochIsANewPermutation) {
  Loader plain(noise_dataset(30, 2, 1), {.batch_size = 7});
  const Numbers all = next_order(plain);
  ASSERT_EQ(all.size(), 30);
  EXPECT_TRUE(std::is_sorted(all.begin(), all.end()));

  manual_seed(1);
  Loader loader(noise_dataset(30, 2, 1), {.batch_size = 7, .shuffle = true});
  const Numbers first = next_order(loader);
  EXPECT_THAT(first, testing::UnorderedElementsAreArray(all));
  EXPECT_NE(first, all);
  EXPECT_NE(next_order(loader), first);
  for (const int seed : {1, 2}) {
    Loader seeded(noise_dataset(30, 2, 1), {.shuffle = true, .seed = seed});
    EXPECT_EQ(next_order(seeded) == first, seed == 1);
  }
}

TEST(Loader, ThreadsAndResumingChangeNothing) {
  const int threads = num_threads();
  for (const Augment augment : {Augment::Flips, Augment::Photo}) {
    const auto make = [&] {
      return Loader(noise_dataset(22, {30, 40}, 3).with({.size = 14}),
                    {.batch_size = 8, .shuffle = true, .augment = augment, .seed = 5});
    };
    set_num_threads(1);
    Loader unbroken = make();
    next_epoch(unbroken);
    const auto second = next_epoch(unbroken);
    const auto third = next_epoch(unbroken);
    set_num_threads(7);
    Loader resumed = make();
    resumed.seek(1, 2);
    EXPECT_TRUE(next_epoch(resumed) == std::vector(1, second[2]));
    EXPECT_TRUE(next_epoch(resumed) == third);
  }
  set_num_threads(threads);
}

TEST(Loader, FlipsGivesEveryShiftOverBlack) {
  for (const int channels : {1, 3}) {
    const Image image = noise_image({14, 28}, channels, 1);
    const std::vector<int> source = levels_of(preprocess(image, {}));
    std::set<std::vector<int>> expected;
    for (int variant = 0; variant < 2 * 3 * 5; ++variant) {
      std::vector<int> levels(source.size());
      for (int i = 0; i < std::ssize(levels); ++i) {
        const int y = i / 28 % 14 + variant / 2 % 3 - 1;
        const int x = (variant % 2 == 0 ? i % 28 : 27 - i % 28) + variant / 6 - 2;
        if (y >= 0 && y < 14 && x >= 0 && x < 28) levels[i] = source[(i / 392 * 14 + y) * 28 + x];
      }
      expected.insert(levels);
    }
    std::set<std::vector<int>> seen;
    const Dataset dataset = copies_of(image, 200).with({.mean = {0.5}});
    for (const Batch& batch :
         Loader(dataset, {.batch_size = 1, .augment = Augment::Flips, .seed = 1})) {
      seen.insert(levels_of(batch.images.add_(full({}, 0.5))));
    }
    EXPECT_TRUE(seen == expected);
  }
}

TEST(Loader, OnlyCropEverLosesACorner) {
  Image frame({28, 56}, 1);
  frame.values()[0] = 255;
  for (const Resize resize : {Resize::Crop, Resize::Squash, Resize::Pad}) {
    for (const Augment augment : {Augment::Flips, Augment::Photo}) {
      int lost = 0;
      const Dataset dataset = copies_of(frame, 20).with({.size = {14, 28}, .resize = resize});
      for (const Batch& batch : Loader(dataset, {.batch_size = 1, .augment = augment, .seed = 1})) {
        const std::vector<int> levels = levels_of(batch.images);
        lost += *std::max_element(levels.begin(), levels.end()) < 20 ? 1 : 0;
      }
      EXPECT_EQ(lost > 0, resize == Resize::Crop) << to_string(resize) << to_string(augment);
    }
  }
}

TEST(Loader, JitterVariesBrightnessAndKeepsGreyGrey) {
  std::set<int> seen;
  for (const Batch& batch : Loader(copies_of(flat_image(2, 3, 100), 100),
                                   {.batch_size = 1, .augment = Augment::Photo, .seed = 1})) {
    const std::vector<int> levels = levels_of(batch.images);
    EXPECT_EQ(levels, std::vector(12, levels[0]));
    seen.insert(levels[0]);
  }
  EXPECT_NEAR(*seen.begin(), 82, 2);
  EXPECT_NEAR(*seen.rbegin(), 118, 2);
}

TEST(Loader, BalanceDrawsClassesEquallyOften) {
  Numbers labels(60, 0);
  std::fill_n(labels.begin(), 3, 2);
  const Dataset dataset({"common", "absent", "rare"}, std::vector(60, Image(1, 1)), labels);
  Loader loader(dataset, {.balance = true});
  std::map<std::int64_t, int> draws;
  for (const std::int64_t index : next_order(loader)) ++draws[index];
  EXPECT_EQ(draws.size(), 3 + 30);
  for (const auto& [index, count] : draws) EXPECT_EQ(count, index < 3 ? 10 : 1);
}

TEST(Loader, ATransformEditsACopy) {
  const auto brighten = [](Image& image, Generator&) {
    image = flat_image(1, 1, image.values()[0] += 5);
  };
  Loader loader(copies_of(flat_image(4, 1, 10), 2), {.transform = brighten});
  for (int epoch = 0; epoch < 2; ++epoch) {
    EXPECT_THAT(levels_of((*loader.begin()).images), ElementsAre(15, 15));
  }
  const auto refuse = [](Image&, Generator&) { throw Error("my own"); };
  EXPECT_EQ(error_of([&] { Loader(noise_dataset(9, 2, 1), {.transform = refuse}).begin(); }),
            "my own");
}

TEST(Loader, TheCacheKeepsToItsBudgetAndChangesNoValue) {
  std::vector<std::vector<std::vector<float>>> epochs;
  // An image is shrunk to 30x30x3 for crops of 20.
  for (const auto& [budget, rereads] : {std::pair{0, 10}, {4 * 3000, 6}, {10 * 3000, 0}}) {
    std::atomic<int> reads = 0;
    const auto read = [&](std::int64_t i) { return ++reads, noise_image(60, 3, i); };
    const Dataset dataset(
        Source{.classes = {"a"}, .labels = Numbers(10), .read = read, .cache_bytes = budget});
    Loader loader(dataset.with({.size = 20}), {.augment = Augment::Photo, .seed = 1});
    next_epoch(loader);
    epochs.push_back(next_epoch(loader));
    EXPECT_EQ(reads, 10 + rereads);
    EXPECT_TRUE(epochs.back() == epochs.front());
  }
}

TEST(Loader, ANewPreprocessingDoesNotGetStaleImages) {
  const Dataset dataset = noise_dataset(2, 8, 3);
  for (const std::int64_t side : {4, 6, 4}) {
    EXPECT_EQ((*Loader(dataset.with({.size = side})).begin()).images.size(3), side);
  }
}

TEST(Loader, UnreadableImagesAreLeftOutInOrder) {
  Loader loader(partly_broken({2, 3, 7}), {.batch_size = 2});
  for (int epoch = 0; epoch < 2; ++epoch) {
    EXPECT_THAT(next_order(loader), ElementsAre(0, 1, 4, 5, 6, 8, 9));
  }
  ASSERT_EQ(loader.skipped().size(), 3);
  EXPECT_EQ(loader.skipped()[2].name, "#7");
  EXPECT_EQ(loader.skipped()[2].cause, "gone");
}

TEST(Loader, UnreadableImagesAreReplacedInRandomOrder) {
  EXPECT_THAT(batch_sizes(Loader(partly_broken({2, 3, 7}), {.batch_size = 2, .shuffle = true})),
              ElementsAre(2, 2, 2, 2, 2));
  EXPECT_ERROR(
      batch_sizes(Loader(partly_broken({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}), {.shuffle = true})),
      "6 of the 10 images cannot be read");
}

TEST(Loader, BadInputIsRefused) {
  const Dataset mixed({"a"}, {Image(2, 1), Image(3, 1)}, {0, 0});
  EXPECT_ERROR(Loader(mixed).begin(), "#1 has shape [1, 3, 3], but #0 has [1, 2, 2]");
  EXPECT_ERROR(Loader(mixed, {.batch_size = 0}), "batch_size must be positive, not 0");
  EXPECT_ERROR(Loader(mixed).seek(0, 2), "batch 2 is outside an epoch of 1");
  EXPECT_ERROR(mixed.subset({2}), "index 2 is outside a dataset of 2");
  EXPECT_ERROR(Dataset({"a"}, {Image(2, 1)}, {1}), "label 1, but there are 1 classes");
  EXPECT_ERROR(Dataset({"a"}, {Image(2, 1)}, {0, 0}), "1 images, but 2 labels");
}

TEST(Split, OfOwnDataIsStratifiedAndFillsTheCache) {
  std::atomic<int> reads = 0;
  Numbers labels(50, 0);
  std::fill_n(labels.begin(), 10, 1);
  const auto read = [&](std::int64_t i) { return ++reads, noise_image(20, 3, i); };
  const Dataset all(Source{.classes = {"a", "b"}, .labels = labels, .read = read});
  const Splits splits =
      split(all, {.preprocessing = complete({.size = 8}, all), .augment = Augment::Photo});
  EXPECT_THAT(splits.train.class_counts(), ElementsAre(32, 8));
  EXPECT_THAT(splits.validation.class_counts(), ElementsAre(8, 2));
  EXPECT_TRUE(splits.train.preprocessing() == splits.validation.preprocessing());

  reads = 0;
  batch_sizes(Loader(splits.train, {.augment = splits.augment}));
  batch_sizes(Loader(splits.validation));
  EXPECT_EQ(reads, 0);
}

}  // namespace
}  // namespace linnet::data
