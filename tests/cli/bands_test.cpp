#include "tests/cli/command.h"
#include "tests/vision/data/file_formats.h"

namespace linnet::fixtures {
namespace {

/// Writes 8x8 pixels of six bands, of which only the last band tells the class.
void put_six_bands(const fs::path& path, std::int64_t label, std::int64_t index) {
  Generator generator(label, index);
  data::TiffPage page{8, {}, 1, {0, 0, 0, 0, 0}};
  for (int value = 0; value < 6 * 64; ++value)
    page.samples.push_back(generator.below(100) + (value % 6 == 5 ? 120 * label : 0));
  const data::File file = data::tiff_file({page});
  put_file(path, std::string(file.begin(), file.end()));
}

TEST_F(Cli, TrainsOnBandsFromColourWeightsAndShipsTheModel) {
  for (int i = 0; i < 80; ++i)
    put_six_bands(here / fmt::format("data/{}/{}.tif", i % 2 == 0 ? "dry" : "wet", i), i % 2, i);
  const data::Preprocessing colour = {
      .size = 8, .channels = 3, .mean = {0.5, 0.4, 0.3}, .deviation = {0.2, 0.2, 0.2}};
  manual_seed(0);
  const Classifier start(nn::create_model("mobilenet_tiny", {.classes = 2}),
                         {"mobilenet_tiny", {"a", "b"}, colour});
  start.save(here / "colour");

  // As in timm, the stem's colours repeat, and shrink so that its outputs keep their size.
  const Trainer adapted(here / "data", {.weights = here / "colour"});
  const Tensor stem = start.network().parameters()[0];
  EXPECT_EQ(adapted.predictor().network().parameters()[0].to_vector<float>(),
            (cat({stem, stem}, 1) * 0.5).to_vector<float>());
  EXPECT_NEAR(adapted.options().preprocessing.mean.at(5), (49.5 + 60) / 255, 0.01);

  EXPECT_EQ(
      json("train --data data --weights colour --out run --lr 0.01 --batch-size 8 --augment aerial")
          .at("accuracy"),
      1);
  put_six_bands(here / "new.tif", 1, 1000);
  json("quantize --weights run --data data --out int8.safetensors");
  for (const char* weights : {"run", "int8.safetensors"})
    EXPECT_EQ(json(std::string("predict new.tif --weights ") + weights).at("label"), "wet");
  EXPECT_THAT([&] { Predictor::load(here / "run").predict(shade(0, 0)); }, throws_with("6"));
}

}  // namespace
}  // namespace linnet::fixtures
