#include <future>

#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

Predictor untrained(const std::string& task) {
  manual_seed(0);
  const ModelInfo info = {.architecture = "mobilenet_tiny",
                          .classes = {"a", "b", "c"},
                          .preprocessing = {.size = 32, .channels = 3, .resize = data::Resize::Pad},
                          .task = task};
  const std::shared_ptr network = find_task(task)->network(info);
  for (int i = 0; i < 20; ++i) (*network)(rand({2, 3, 32, 32}));  // For its running statistics.
  return {network, info};
}

data::Image speckled(std::int64_t seed) {
  Generator generator(seed, 0);
  data::Image image({20, 30 + seed}, 3);
  for (std::uint8_t& value : image.values()) value = generator.below(256);
  return image;
}

std::vector<double> numbers_of(const TaskPrediction& prediction) {
  std::vector<double> all = prediction.probabilities;
  all.insert(all.end(), prediction.values.begin(), prediction.values.end());
  all.insert(all.end(), prediction.mask.values().begin(), prediction.mask.values().end());
  for (const data::BoundingBox& box : prediction.boxes)
    all.insert(all.end(), {box.score, box.left, box.bottom});
  return all;
}

TEST(InferenceModel, GivesWhatAPredictorGivesForEveryTaskFromFilesAndMemory) {
  const Scratch scratch;
  for (const std::string& task : task_names()) {
    const Predictor predictor = untrained(task);
    const PredictOptions options = {.threshold =
                                        task == "detect" ? std::optional(0.01) : std::nullopt};
    const std::vector expected = numbers_of(predictor.captured().predict(speckled(0), options));
    ASSERT_FALSE(expected.empty()) << task;
    for (const Predictor& saved : {predictor, predictor.captured()}) {
      saved.save(scratch / "model");
      const std::string bytes = contents(scratch / "model");
      for (const auto& model : {InferenceModel::load(scratch / "model"),
                                InferenceModel::from_bytes(std::as_bytes(std::span(bytes)))}) {
        EXPECT_EQ(numbers_of(model.predict(speckled(0), options)), expected) << task;
      }
    }
  }
}

TEST(InferenceModel, TakesBatchesOfBgrFramesWithAStrideFromSeveralThreads) {
  const Scratch scratch;
  untrained("regress").save(scratch / "model");
  const auto model = InferenceModel::load(scratch / "model");
  constexpr std::int64_t kStride = 131;
  std::vector<std::vector<std::uint8_t>> buffers(5, std::vector<std::uint8_t>(20 * kStride));
  std::vector<data::Frame> frames;
  for (std::int64_t i = 0; i < 5; ++i) {
    const data::Image image = speckled(i);
    const std::int64_t row = 3 * image.width();
    for (std::int64_t at = 0; at < 20 * row; ++at) {
      buffers[i][at / row * kStride + at % row + 2 - 2 * (at % 3)] = image.values()[at];
    }
    frames.push_back({buffers[i].data(), 20, image.width(), 3, 8, kStride, /*bgr=*/true});
  }
  const auto check = [&] {
    const std::vector batch = model.predict_batch(frames);
    for (int i = 0; i < 5; ++i) EXPECT_EQ(batch.at(i).values, model.predict(speckled(i)).values);
  };
  const std::array others = {std::async(std::launch::async, check),
                             std::async(std::launch::async, check)};
  check();
  for (const std::future<void>& other : others) other.wait();
}

TEST(InferenceModel, SaysWhyItCannotOpenAFile) {
  const Scratch scratch;
  untrained("classify").save(scratch / "model");
  std::string bytes = contents(scratch / "model");
  const auto open = [&] { InferenceModel::from_bytes(std::as_bytes(std::span(bytes))); };
  bytes.back() ^= 1;
  EXPECT_THAT(open, throws_with("damaged"));
  bytes.resize(100);
  EXPECT_THAT(open, throws_with("cut short"));
  bytes = contents(fs::path(LINNET_STORED_FILES) / "model-v1.safetensors");
  EXPECT_THAT(open, throws_with("captured()"));
}

TEST(Predictor, ALoadedOneRunsASessionUntilItsNetworkIsTaken) {
  const Scratch scratch;
  const Predictor original = untrained("regress");
  original.save(scratch / "model");
  const Predictor loaded = Predictor::load(scratch / "model");
  const std::vector values = loaded.predict(speckled(0)).values;
  EXPECT_EQ(values, original.captured().predict(speckled(0)).values);
  EXPECT_THAT(values, Pointwise(DoubleNear(1e-4), original.predict(speckled(0)).values));
  const NoGrad no_grad;
  loaded.network().parameters().back().add_(ones({3}));
  EXPECT_NEAR(loaded.predict(speckled(0)).values[0], values[0] + 1, 1e-4);
}

TEST(InferenceModel, RefusesOptionsThatItsTaskHasNoUseFor) {
  const Scratch scratch;
  for (const std::string task : {"classify", "regress"}) {
    const Predictor predictor = untrained(task);
    predictor.save(scratch / "model");
    const auto model = InferenceModel::load(scratch / "model");
    EXPECT_THAT([&] { predictor.predict(speckled(0), {.reject_unknown = true}); },
                throws_with("--reject-unknown"));
    if (task == "regress") {
      EXPECT_THAT([&] { model.predict(speckled(0), {.threshold = 0.5}); },
                  throws_with("--threshold", task));
    }
    EXPECT_THAT([&] { model.predict(speckled(0), {.tiles = true}); }, throws_with("--tiles", task));
  }
}

/// 16-bit noise between two levels, with one dead pixel that is white.
data::Image levels_between(int lowest, int highest) {
  Generator generator(5, 0);
  data::Image image(32, 1, 16);
  for (std::uint16_t& level : image.values<std::uint16_t>())
    level = lowest + generator.below(highest - lowest + 1);
  image.values<std::uint16_t>()[7] = 65535;
  return image;
}

TEST(InferenceModel, Refuses16BitImagesThatItWouldSeeBlankOrClamped) {
  const Scratch scratch;
  const auto with_range = [&](data::LevelRange range) {
    const data::Preprocessing input = {
        .size = 8, .channels = 1, .mean = {0.5}, .deviation = {0.15}, .range = range};
    Predictor(tiny_net(), {.classes = {"a", "b"}, .preprocessing = input})
        .captured()
        .save(scratch / "model");
    return InferenceModel::load(scratch / "model");
  };
  const InferenceModel plain = with_range({});
  EXPECT_THAT([&] { plain.predict(levels_between(0, 4095)); }, throws_with("nearly blank"));
  EXPECT_THAT([&] { plain.predict(levels_between(7000, 8000)); }, throws_with("nearly blank"));
  EXPECT_THAT([&] { Predictor::load(scratch / "model").predict(levels_between(0, 255)); },
              throws_with("nearly blank"));
  // A full picture, a dim one, a flat one of ordinary brightness, and a black one.
  for (const auto& [lowest, highest] : {std::pair{0, 65535}, {0, 20000}, {30000, 30500}, {0, 0}}) {
    EXPECT_EQ(plain.predict(levels_between(lowest, highest)).probabilities.size(), 2);
  }

  const InferenceModel twelve_bits = with_range({0, 4000});
  EXPECT_THAT([&] { twelve_bits.predict(levels_between(0, 65535)); }, throws_with("clamps"));
  EXPECT_EQ(twelve_bits.predict(levels_between(0, 4095)).probabilities.size(), 2);
  EXPECT_EQ(twelve_bits.predict(levels_between(90, 110)).probabilities.size(), 2);
  EXPECT_THAT(
      [&] {
        with_range({29000, 31000}).predict(levels_between(0, 4095));
      },
      throws_with("clamps"));
}

}  // namespace
}  // namespace linnet::fixtures
