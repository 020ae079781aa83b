// `linnet embed`, and `linnet export` beyond classifiers.
#include <linnet/linnet.h>

#include <cstring>
#include <fstream>

#include "tests/cli/command.h"
#include "tests/deploy/cases.h"

namespace linnet::fixtures {
namespace {

TEST_F(Cli, EmbedWritesARowForEachReadableImage) {
  const data::Preprocessing input = {
      .size = 32, .channels = 3, .mean = {0.5, 0.5, 0.5}, .deviation = {0.2, 0.2, 0.2}};
  const std::shared_ptr<nn::Module> network = test::settled_model("mobilenetv2_050", 32);
  Classifier(network, {.architecture = "mobilenetv2_050", .preprocessing = input})
      .save(here / "model");
  std::filesystem::create_directories(here / "photos/inner");
  for (const char* name : {"photos/b.png", "photos/inner/a.png", "c.png"}) {
    data::Image image({40, 50}, 3);
    std::ranges::copy(randint(0, 256, {6000}).to_vector<std::uint8_t>(), image.values().begin());
    put_png(here / name, image);
  }
  std::ofstream(here / "photos/broken.png") << "no image";

  const Json result = json("embed --weights model --out new/features.npy photos c.png");
  EXPECT_EQ(result["paths"], (Json{"photos/b.png", "photos/inner/a.png", "c.png"}));
  EXPECT_EQ(result["dimensions"], 1280);
  EXPECT_EQ(result["skipped"], 1);

  std::ifstream file(here / "new/features.npy", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  ASSERT_EQ(bytes.size(), 128 + 3 * 1280 * sizeof(float));
  EXPECT_THAT(bytes.substr(0, 128),
              testing::AllOf(testing::StartsWith("\x93NUMPY"), HasSubstr("(3, 1280)"),
                             testing::EndsWith("\n")));
  const Tensor rows = empty({3, 1280});
  std::memcpy(rows.mutable_data<float>(), &bytes[128], bytes.size() - 128);
  for (int row = 0; row < 3; ++row) {
    const Tensor image =
        data::preprocess(data::read_image(here / result["paths"][row].get<std::string>()), input);
    EXPECT_TRUE(
        allclose(rows[row], dynamic_cast<nn::Backbone&>(*network).embed(image), {1e-3, 1e-4}));
  }

  EXPECT_THAT(run("embed --weights model --out c.png c.png").err, HasSubstr("would be lost"));
  EXPECT_THAT(run("embed --weights model --out none.npy photos/broken.png").err,
              HasSubstr("none of the images"));
  EXPECT_FALSE(std::filesystem::exists(here / "none.npy"));
}

TEST_F(Cli, ExportTakesAGraphThatIsNoClassifier) {
  if (!LINNET_HAS_ONNX) GTEST_SKIP() << "this build has no ONNX";
  deploy::save_graph(here / "graph", test::TwoWayNet().capture());
  const Json result = json("export --weights graph --out graph.onnx --dynamic-size");
  EXPECT_EQ(result["inputs"], (Json{"input_0", "input_1"}));
  EXPECT_EQ(result["outputs"].size(), 4);
  EXPECT_EQ(result["input_shape"], (Json{"batch", 3, "height", "width"}));
  EXPECT_TRUE(std::filesystem::exists(here / "graph.onnx"));
}

TEST_F(Cli, ImagesTooSmallForAModelAreEnlargedUnlessTheirSizeWasGiven) {
  put_shades(here / "data", {"dark", "light"}, 6);
  const std::string train = "train --data data --model convnext_atto --epochs 1 --out run";
  EXPECT_THAT(run(train + " --image-size 28").err, HasSubstr("needs 32 pixels"));
  json(train);
  EXPECT_EQ(Classifier::load(here / "run/model.safetensors").info().preprocessing.size, Size2d(32));
}

TEST_F(Cli, ARunsFolderServesAsWeights) {
  put_shades(here / "data", {"dark", "light"}, 6);
  json("train --data data --model mobilenet_tiny --epochs 1 --threads 1 --out run");
  fs::remove(here / "run/model.safetensors");
  Command commands = {"predict data", "eval --data data", "embed --out features.npy data",
                      "train --data data --epochs 1 --out tuned"};
  if (LINNET_HAS_ONNX) commands.emplace_back("export --out model.onnx");
  for (const std::string& command : commands) text(command + " --threads 1 --weights run");
}

TEST_F(Cli, AnotherDinov2IsRefusedByItsConfig) {
  nn::save_tensors(here / "model.safetensors", {{"layernorm.bias", zeros({768})}});
  std::ofstream(here / "config.json") << R"({"model_type": "dinov2", "hidden_size": 768})";
  EXPECT_THAT(run("embed --weights model.safetensors --out out.npy .").err,
              HasSubstr("hidden_size = 768"));
}

}  // namespace
}  // namespace linnet::fixtures
