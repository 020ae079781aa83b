#include <atomic>

#include "tests/vision/data/fixtures.h"

namespace linnet::data {
namespace {

using Floats = std::vector<float>;

/// A field of a program's own: an arrow, which turns with the pixels but has no place.
struct Heading : Field {
  Heading(double across, double down) : x(across), y(down) {}
  Tensor tensor() const override { return from_vector(std::vector{x, y}); }
  void warp(const Warp& warp) override {
    std::tie(x, y) =
        std::pair(warp.matrix[0] * x + warp.matrix[1] * y, warp.matrix[3] * x + warp.matrix[4] * y);
  }

  double x;
  double y;
};

/// Sample i has 1 + i % 3 points, a second picture and a side input.
Sample paired_sample(std::int64_t i) {
  const auto at = static_cast<double>(i);
  return {.image = noise_image({20, 40}, 3, i),
          .inputs = {{"before", Picture(noise_image({20, 40}, 3, 100 + i))},
                     {"age", Values(full({2}, at))}},
          .targets = {{"points", Points(std::vector(1 + i % 3, Keypoint{at, 10}))},
                      {"depth", PixelMap(full({20, 40}, at))},
                      {"label", Label(i % 2)}}};
}

TEST(Fields, AreFoundByNameAndTypeAndCopiedDeeply) {
  const Fields fields = {{"label", Label(3)}, {"heading", Heading(1, 0.5)}};
  Fields copy = fields;
  copy.get<Label>("label").index = 4;
  copy.set("heading", Values(full({1, 2}, 0.1)));
  copy.set("a\"b", Points(from_vector(Floats{1, 2}, {1, 2})));
  EXPECT_EQ(fields.json(), R"({"label":3,"heading":[1,0.5]})");
  EXPECT_EQ(copy.json(), R"({"label":4,"heading":[[0.1,0.1]],"a\"b":[[1,2,1]]})");
  EXPECT_TRUE(fields.any_moves());
  EXPECT_FALSE((Fields{{"label", Label(3)}, {"x", Values(ones({1}))}}).any_moves());
  EXPECT_ERROR(fields.get<Mask>("label"), "'label' is of another type");
  EXPECT_ERROR(fields.get("mask"), "no field 'mask' among [\"label\", \"heading\"]");
  EXPECT_ERROR((Fields{{"a", Label(0)}, {"a", Label(1)}}), "two fields are named 'a'");
  EXPECT_ERROR(Points(ones({3, 3}), {1, 2, 0}), "must pair each of the 3 points");
  EXPECT_ERROR(Points(ones({3})), "must be [K, 3]");
}

TEST(Fields, DrawThemselves) {
  const auto changed_by = [](const Field& field) {
    Image image({8, 8}, 1, 16);
    field.draw(image);
    Numbers changed;
    for (int at = 0; at < 64; ++at) {
      if (image.values<std::uint16_t>()[at] > 0) changed.push_back(at);
    }
    return changed;
  };
  EXPECT_EQ(changed_by(Boxes({{1, 1, 4, 4}})), (Numbers{9, 10, 11, 17, 19, 25, 26, 27}));
  EXPECT_EQ(changed_by(Points(std::vector<Keypoint>{{0.5, 0.5}, {5, 5, 0}})),
            (Numbers{0, 1, 8, 9}));
  EXPECT_EQ(changed_by(Mask(flat_image(8, 1, 2))).size(), 64);
  EXPECT_EQ(changed_by(Label(1)), Numbers());
}

TEST(Samples, PointsThatLeaveBecomeInvisibleAndAMirrorSwapsPartners) {
  Sample sample{.image = Image({10, 20}, 1),
                .targets = {{"points", Points({{2, 3}, {15, 4, 2}, {9, 9}}, {1, 0, 2})},
                            {"heading", Heading(1, 2)},
                            {"boxes", Boxes({{0, 0, 4, 4}, {0, 0, 6, 4}, {4, 0, 10, 4}})}}};
  sample.warp({.matrix = {-1, 0, 20, 0, 1, 0}, .size = {10, 15}});
  EXPECT_EQ(sample.targets.json(), R"({"points":[[5,4,2],[18,3,0],[11,9,1]],"heading":[-1,2],)"
                                   R"("boxes":[[14,0,15,4,0,-1],[10,0,15,4,0,1]]})");
  EXPECT_ERROR(sample.warp({.matrix = {1, 2, 0, 2, 4, 0}, .size = 4}), "have an inverse");
  EXPECT_ERROR(sample.warp({.size = 4, .source = 4}), "for an image of 4x4, but this one is 10x15");
}

TEST(Samples, InputWarpLeadsToTheInputAndBack) {
  const auto corner = [](const Preprocessing& input) {
    const Warp warp = input_warp({20, 40}, input);
    const auto [x, y] = warp.apply(30, 4);
    EXPECT_EQ(warp.inverse().apply(x, y), std::pair(30.0, 4.0));
    EXPECT_EQ(warp.inverse().size, Size2d(20, 40));
    return std::pair(x, y);
  };
  EXPECT_EQ(corner({}), std::pair(30.0, 4.0));
  EXPECT_EQ(corner({.size = 10, .resize = Resize::Crop}), std::pair(10.0, 2.0));
  EXPECT_EQ(corner({.size = 10, .resize = Resize::Squash}), std::pair(7.5, 2.0));
  EXPECT_EQ(corner({.size = 20, .resize = Resize::Pad}), std::pair(15.0, 7.0));
}

TEST(Loader, CollatesAnyFields) {
  const Preprocessing input = {.size = {10, 20}, .mean = {0.1, 0.2, 0.3}, .deviation = {0.5}};
  const Dataset dataset = Dataset(3, paired_sample).with(input);
  EXPECT_EQ(dataset.target_kind(), TargetKind::Custom);
  EXPECT_TRUE(dataset.has_spatial_targets());
  const Batch batch = Loader(dataset).load(0, 0);
  EXPECT_TRUE(batch.labels.is_same(batch.targets.at("points")));
  EXPECT_EQ(batch.labels.shape(), (Shape{3, 3, 3}));
  EXPECT_EQ(batch.labels.to_vector<float>(), (Floats{0,   5, 1, 0,   0, 0, 0, 0, 0,  //
                                                     0.5, 5, 1, 0.5, 5, 1, 0, 0, 0,  //
                                                     1,   5, 1, 1,   5, 1, 1, 5, 1}));
  EXPECT_EQ(batch.targets.at("label").to_vector<std::int64_t>(), (Numbers{0, 1, 0}));
  EXPECT_EQ(batch.targets.at("depth").shape(), (Shape{3, 10, 20}));
  EXPECT_EQ(batch.targets.at("depth").to_vector<float>().back(), 2);
  ASSERT_EQ(batch.inputs.size(), 2);
  EXPECT_EQ(batch.inputs[1].to_vector<float>(), (Floats{0, 0, 1, 1, 2, 2}));

  const std::vector<Tensor> alone = preprocess(dataset.sample(2), input);
  ASSERT_EQ(alone.size(), 3);
  EXPECT_EQ(alone[1].to_vector<float>(),
            preprocess(noise_image({20, 40}, 3, 102), input).to_vector<float>());
  EXPECT_EQ(alone[2].shape(), (Shape{1, 2}));
  for (int k = 0; k < 3; ++k) {
    const Floats all = (k == 0 ? batch.images : batch.inputs[k - 1]).to_vector<float>();
    EXPECT_EQ(alone[k].to_vector<float>(), Floats(all.end() - alone[k].numel(), all.end()));
  }
}

TEST(Loader, SamplesNeedNoTargetButMustBeAlike) {
  const auto load = [](const std::function<Fields(std::int64_t)>& targets) {
    return Loader(Dataset(2,
                          [&](std::int64_t i) {
                            return Sample{Image(2, 1), {}, targets(i)};
                          }))
        .load(0, 0);
  };
  EXPECT_FALSE(load([](std::int64_t) { return Fields(); }).labels.defined());
  EXPECT_ERROR(load([](std::int64_t i) {
                 return Fields{{"x", Values(ones({2, 1 + i}))}};
               }),
               "#1 and #0 cannot share a batch: one sample has 'x' float32 [2, 2], but another has "
               "'x' float32 [2, 1]");
  EXPECT_ERROR(load([](std::int64_t i) { return Fields{{i == 0 ? "x" : "y", Label(0)}}; }), "'y'");
  EXPECT_ERROR(load([](std::int64_t i) {
                 return Fields{{"x", Mask(Image(2 + i, 1))}};
               }),
               "Loader: #1: the image is 2x2, but its field 'x' is 3x3");
}

TEST(Loader, ASourceCanBeExtendedAndRenumbered) {
  const Dataset dataset =
      Dataset(Source{.classes = {"a", "b"},
                     .labels = {0, 1, 1},
                     .read = [](std::int64_t i) { return noise_image(4, 1, i); },
                     .extend =
                         [](std::int64_t i, Sample& sample) {
                           sample.inputs.set("age", Values(full({1}, static_cast<double>(i))));
                         }})
          .with_classes({"b", "a"})
          .subset({2, 0});
  EXPECT_FALSE(dataset.has_spatial_targets());
  EXPECT_EQ(dataset.sample(0).targets.json(), R"({"label":0})");
  const Batch batch = Loader(dataset).load(0, 0);
  EXPECT_EQ(batch.labels.to_vector<std::int64_t>(), (Numbers{0, 1}));
  EXPECT_EQ(batch.inputs.at(0).to_vector<float>(), (Floats{2, 0}));
}

TEST(Loader, ShardsOfAnySamplesMakeUpTheBatch) {
  const auto load = [](Shard shard) {
    return Loader(Dataset(2, paired_sample),
                  {.augment = Augment::Aerial, .seed = 3, .shard = shard})
        .load(0, 0);
  };
  Floats joined;
  for (const int index : {0, 1, 2}) {
    const Batch part = load({index, 3});
    EXPECT_EQ(part.targets.at("depth").shape(), (Shape{index == 0 ? 0 : 1, 20, 40}));
    std::ranges::copy(part.inputs[0].to_vector<float>(), std::back_inserter(joined));
  }
  EXPECT_EQ(joined, load({}).inputs[0].to_vector<float>());
}

TEST(Split, OfAnySamplesReadsEachOnce) {
  std::atomic<int> reads = 0;
  const auto make = [&](std::int64_t first, std::int64_t count) {
    return Dataset(count, [&, first](std::int64_t i) { return ++reads, paired_sample(first + i); });
  };
  const OpenOptions options = {.preprocessing = complete({.size = 8}, make(0, 4)),
                               .augment = Augment::Photo};
  for (const bool is_split : {false, true}) {
    reads = 0;
    const Splits splits =
        is_split ? check(make(0, 16), make(16, 4), options) : split(make(0, 20), options);
    EXPECT_EQ(splits.train.size(), 16);
    EXPECT_EQ(splits.validation.size(), 4);
    EXPECT_TRUE(splits.train.has_spatial_targets());
    EXPECT_EQ(Loader(splits.train, {.augment = splits.augment}).load(0, 0).inputs[0].shape(),
              (Shape{16, 3, 8, 8}));
    Loader(splits.validation).load(0, 0);
    EXPECT_EQ(reads, 20);
  }
  const Splits first = split(make(0, 20));
  EXPECT_EQ(first.augment, Augment::None);
  EXPECT_EQ(split(make(0, 20), {.seed = 9, .split = first.split}).split, first.split);
  EXPECT_EQ(split(make(0, 20), {.seed = 9, .earlier_split = first.split}).validation.name(0),
            first.validation.name(0));
}

TEST(Samples, TargetsThatDoNotMoveNeedNoLoader) {
  int reads = 0;
  const Dataset dataset(5, [&](std::int64_t i) {
    ++reads;
    return Sample{.image = Image(2, 1), .targets = {{"id", Label(10 * i)}}};
  });
  EXPECT_FALSE(dataset.has_spatial_targets());
  EXPECT_EQ(dataset.targets({4, 1}).to_vector<std::int64_t>(), (Numbers{40, 10}));
  reads = 0;
  dataset.targets({1, 4});
  EXPECT_EQ(reads, 0);
  EXPECT_EQ(dataset.targets({}).shape(), Shape{0});
  EXPECT_ERROR(Dataset(2, paired_sample).targets({0}), "come from a Loader");
}

}  // namespace
}  // namespace linnet::data
