// A decoder that trains on the kept maps of a frozen backbone.
#include "vision/train/hooks/frozen_maps.h"

#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using data::TargetKind;

TEST(Coverage, IsTheShareOfEachCellThatAClassFills) {
  const ModelInfo info{.classes = {"a", "b"}, .preprocessing = {.size = {8, 16}}};
  // Left, top, right, bottom, class and weight. The second row is padding.
  const Tensor boxes = from_vector<float>({4, 0, 16, 6, 1, 1, 0, 0, 16, 8, 0, 0}, {1, 2, 6});
  EXPECT_THAT(find_task("detect")->coverage(boxes, {2, 2}, info).to_vector<double>(),
              ::testing::ElementsAre(0, 0, 0, 0, 0.5, 1, 0.25, 0.5));
  const Tensor mask =
      from_vector<std::uint8_t>({0, 1, 1, 1, 0, 0, data::kIgnoredPixel, 1}, {1, 2, 4});
  EXPECT_THAT(find_task("segment")->coverage(mask, {1, 2}, info).to_vector<double>(),
              ::testing::ElementsAre(0.75, 0, 0.25, 0.75));
}

class FrozenMaps : public ::testing::Test {
 protected:
  FrozenMaps() {
    Trainer(squares(TargetKind::Mask),
            {.model = "mobilenet_tiny", .epochs = 3, .batch_size = 8, .out = here / "start"})
        .run();
  }
  TrainOptions frozen(const fs::path& out = {}) const {
    return {.weights = here / "start",
            .freeze_backbone = true,
            .augment = data::Augment::Flips,
            .epochs = 2,
            .batch_size = 8,
            .out = out,
            .views = 2,
            .steps_per_epoch = 30};
  }

  Scratch here;
};

TEST_F(FrozenMaps, InBytesGiveNearlyTheNetworksOutput) {
  const Predictor model = Predictor::load(here / "start");
  auto& network = dynamic_cast<nn::EncoderDecoder&>(model.network());
  const Tensor images =
      data::Loader(squares(TargetKind::Mask).with(model.info().preprocessing), {}).begin()->images;
  const NoGrad no_grad;
  const Tensor expected = network(images);
  const auto error = [&](training::MapDetail detail) {
    const training::Cut cut = training::cut_at_decoder(network, model.info().preprocessing, detail);
    return (mean(abs((*cut.rest)(cut.features(images)) - expected)) / mean(abs(expected)))
        .item<double>();
  };
  EXPECT_LT(error(training::MapDetail::Exact), 1e-4);
  EXPECT_LT(error(training::MapDetail::Rounded), 0.03);
}

TEST_F(FrozenMaps, TrainADecoderThatScoresAsTheSavedModelAndResumesToTheSameBits) {
  const data::Dataset all = squares(TargetKind::Mask, 80);
  Trainer trainer(all, frozen());
  const double iou = trainer.run().evaluation.metric("mean_iou");
  EXPECT_GT(iou, 0.7);
  EXPECT_NEAR(trainer.predictor().evaluate(trainer.data().validation).metric("mean_iou"), iou,
              1e-3);

  TrainOptions options = frozen(here / "broken");
  options.on_step = [](const StepReport& report, Trainer& self) {
    if (report.step == 37) self.request_stop();
  };
  EXPECT_FALSE(Trainer(all, options).run().finished);
  Trainer(all, {.out = options.out, .resume = true}).run();
  EXPECT_TRUE(same_values(nn::load_tensors(here / "broken/model.safetensors"),
                          trainer.predictor().network().state()));
}

}  // namespace
}  // namespace linnet::fixtures
