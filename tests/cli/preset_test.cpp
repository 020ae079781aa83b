#include "tests/cli/command.h"

namespace linnet::fixtures {
namespace {

/// Works offline, on a cache of the hub that is empty until a test puts weights in it.
class Presets : public Cli {
 protected:
  Presets() {
    for (int i = 0; i < 24; ++i) {
      Generator generator(1, i);
      data::Image image(70, 3);
      for (std::uint8_t& value : image.values()) value = 100 * (i % 2) + generator.below(150);
      put_png(here / "photos" / (i % 2 == 0 ? "dark" : "light") / fmt::format("{}.png", i), image);
    }
  }

  Command offline(const std::string& words) const {
    Command command = linnet("train " + words);
    command.insert(command.begin(),
                   {"/usr/bin/env", "HF_HUB_OFFLINE=1", "HF_HUB_CACHE=" + (here / "hub").string()});
    return command;
  }
  Outcome train(const std::string& words) const {
    return Process(offline(words), here.path()).finish();
  }

  void publish(const std::string& name, const nn::TensorMap& weights,
               std::string_view config) const {
    const fs::path model = here / "hub" / ("models--" + name);
    put_file(model / "refs/main", "abc");
    put_file(model / "snapshots/abc/config.json", config);
    nn::save_tensors(model / "snapshots/abc/model.safetensors", weights);
  }

  /// Random weights, whose features tell dark from light unless they are `blind`.
  void publish_mobilenet(bool blind) const {
    manual_seed(0);
    const nn::TensorMap state = nn::create_model("mobilenetv2_100", {.classes = 0})->state();
    const NoGrad no_grad;
    if (blind) state.at("conv_stem.weight").zero_();
    publish(
        "timm--mobilenetv2_100.ra_in1k", state,
        R"({"architecture": "mobilenetv2_100", "input_size": [3, 32, 32], "mean": [0.5], "std": [0.25]})");
  }

  void publish_dinov2(bool blind) const {
    const nn::TensorMap state = nn::create_model("dinov2_small", {.classes = 0})->state();
    const NoGrad no_grad;
    if (blind) state.at("layernorm.weight").zero_();
    publish(
        "facebook--dinov2-small", state,
        R"({"model_type": "dinov2", "hidden_size": 384, "num_hidden_layers": 12, "num_attention_heads": 6, "patch_size": 14, "image_size": 518})");
  }
};

TEST_F(Presets, WithoutWeightsOnlyTinyImagesAndFromScratchTrain) {
  const Outcome offline = train("--data photos");
  EXPECT_EQ(offline.status, 1);
  EXPECT_THAT(offline.err, HasSubstr("--from-scratch"));
  const Json scratch =
      Json::parse(train("--data photos --from-scratch --image-size 16 --epochs 1 --json").out);
  EXPECT_EQ(scratch.at("preset"), nullptr);
  EXPECT_EQ(scratch.at("weights"), nullptr);

  put_shades(here / "tiny", {"a", "b"}, 10);
  const Outcome tiny = train("--data tiny --epochs 1");
  EXPECT_THAT(tiny.err, HasSubstr("Chose to train from scratch"));
  EXPECT_THAT(tiny.out, HasSubstr("rests on too few images (4)"));
  EXPECT_THAT(train("--data tiny --preset small --model resnet18").err,
              HasSubstr("either the preset"));
}

TEST_F(Presets, SmallAndOptionsForStepsFineTuneMobileNet) {
  publish_mobilenet(/*blind=*/false);
  const Json small = Json::parse(train("--data photos --preset small --epochs 1 --json").out);
  EXPECT_EQ(small.at("preset"), "small");
  EXPECT_EQ(small.at("weights"), "timm/mobilenetv2_100.ra_in1k");
  EXPECT_THAT(train("--data photos --epochs 1").err, HasSubstr("Chose MobileNet, since --epochs"));
  EXPECT_THAT(train("--data photos").err, HasSubstr("--preset small or --from-scratch"));
  publish_dinov2(/*blind=*/true);
  EXPECT_THAT(train("--data photos").err, HasSubstr("Chose MobileNet: in a trial"));
}

TEST_F(Presets, AFrozenBackboneThatWinsItsTrialIsAnOrdinaryModel) {
  publish_mobilenet(/*blind=*/true);
  publish_dinov2(/*blind=*/false);
  const Outcome outcome = train("--data photos --out run --json");
  EXPECT_THAT(outcome.err, HasSubstr("Chose frozen DINOv2"));
  const Json trained = Json::parse(outcome.out);
  EXPECT_EQ(trained.at("model"), "dinov2_small_pooled");
  EXPECT_EQ(trained.at("accuracy"), 1);
  EXPECT_EQ(trained.at("interval").at("high"), 1);
  EXPECT_EQ(trained.at("model_bytes"), fs::file_size(here / "run/best.safetensors"));
  fs::remove_all(here / "hub");
  EXPECT_EQ(Json::parse(train("--resume --out run --json").out).at("preset"), "best");
  EXPECT_EQ(json("predict --weights run photos/light/1.png").at("label"), "light");
  EXPECT_EQ(json("predict --weights run --threshold 1 photos/light/1.png").at("label"), nullptr);
}

TEST_F(Presets, AFrozenBackboneThatFindsBoxesBetterGetsADecoder) {
  publish_mobilenet(/*blind=*/true);
  publish_dinov2(/*blind=*/false);
  // Half of the images are light all over, and are one object each.
  for (int i = 0; i < 24; ++i) {
    fs::create_directories(here / "boxes/images");
    const std::string name = fmt::format("{}.png", i);
    fs::copy(here / "photos" / (i % 2 == 0 ? "dark" : "light") / name,
             here / "boxes/images" / name);
    put_file(here / fmt::format("boxes/labels/{}.txt", i), i % 2 == 0 ? "" : "0 0.5 0.5 1 1");
  }
  Process stopped(offline("--data boxes --image-size 32 --out run"), here.path());
  stopped.wait_until([&] { return fs::exists(here / "run/best.safetensors"); });
  stopped.send(SIGINT);
  EXPECT_THAT(stopped.finish().err, HasSubstr("Chose frozen DINOv2"));
  EXPECT_EQ(Predictor::load(here / "run").info().architecture, "dinov2_small_hybrid");
  const Json last = json_lines(contents(here / "run/metrics.jsonl")).back();
  EXPECT_NEAR(json("eval --weights run/model.safetensors --data boxes").at("loss"),
              last.at("validation_loss"), 1e-3);
}

TEST_F(Presets, ATimeNeedsItsUnit) {
  EXPECT_THAT(train("--data photos --time 90").err, HasSubstr("such as 90s, 10m or 2h"));
  EXPECT_THAT(train("--data photos --from-scratch --image-size 16 --time 0.02m").err,
              HasSubstr("Planned for 0:01"));
}

}  // namespace
}  // namespace linnet::fixtures
