#include <numeric>

#include "tests/vision/train/task_fixtures.h"

namespace linnet::fixtures {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;

// Never regenerate these files: add a set for a new version of the format.
fs::path stored(const char* name) { return fs::path(LINNET_STORED_FILES) / name; }

TEST(StoredFiles, AModelOfVersion1Opens) {
  const Classifier classifier =
      Classifier::load(stored("model-v1.safetensors"), {.network = tiny_net()});
  data::Image grey(8, 1);
  for (std::uint8_t& value : grey.values()) value = 90;
  const Prediction prediction = classifier.predict(grey);
  EXPECT_EQ(prediction.label, "light");
  // As PyTorch computes them from the file.
  EXPECT_THAT(prediction.probabilities,
              ElementsAre(DoubleNear(0.492702, 1e-5), DoubleNear(0.507298, 1e-5)));
}

// Both were made from model-v1.safetensors. ONNX Runtime gave the int8 probability.
TEST(StoredFiles, GraphsOfVersion1Open) {
  data::Image grey(8, 1);
  for (std::uint8_t& value : grey.values()) value = 90;
  for (const auto& [name, dark] :
       {std::pair{"graph-v1.safetensors", 0.492702}, {"int8-v1.safetensors", 0.489841}}) {
    const Prediction prediction = Classifier::load(stored(name)).predict(grey);
    EXPECT_EQ(prediction.label, "light");
    EXPECT_NEAR(prediction.probabilities.at(0), dark, 1e-5);
  }
}

// It is graph-v1.safetensors with a temperature of 0.25 and a threshold of 0.6.
TEST(StoredFiles, AClassifierOfVersion3KeepsItsCalibration) {
  data::Image grey(8, 1);
  for (std::uint8_t& value : grey.values()) value = 90;
  const Predictor model = Predictor::load(stored("calibrated-v3.safetensors"));
  const double odds = std::pow(0.492702 / (1 - 0.492702), 4);
  EXPECT_NEAR(model.predict(grey).probabilities.at(0), odds / (1 + odds), 4e-5);
  EXPECT_EQ(model.info().confidence.threshold, 0.6);
  EXPECT_TRUE(model.predict(grey, {.reject_unknown = true}).is_unknown);
}

TEST(StoredFiles, ACheckpointOfVersion1Resumes) {
  const Scratch scratch;
  fs::copy_file(stored("checkpoint-v1.safetensors"), scratch / "checkpoint.safetensors");
  std::vector<std::int64_t> steps;
  Trainer trainer(shades(32), shades(8, 100),
                  {.network = tiny_net(),
                   .out = scratch.path(),
                   .resume = true,
                   .on_step = [&](const StepReport& report) { steps.push_back(report.step); }});
  EXPECT_TRUE(
      same_values(trainer.classifier().network().state(),
                  Classifier::load(stored("checkpoint-v1.safetensors"), {.network = tiny_net()})
                      .network()
                      .state()));
  EXPECT_EQ(trainer.run().evaluation.accuracy(), 1);
  EXPECT_THAT(steps, ElementsAre(7, 8, 9, 10, 11, 12));
}

// PyTorch gave the float probability, and ONNX Runtime the int8 one.
TEST(StoredFiles, ModelsAndGraphsOfVersion2Open) {
  data::Image deep(8, 1, 16);
  for (std::uint16_t& value : deep.values<std::uint16_t>()) value = 1360;
  for (const auto& [name, dark] : {std::pair{"model-v2.safetensors", 0.368019},
                                   {"graph-v2.safetensors", 0.368019},
                                   {"int8-v2.safetensors", 0.372054}}) {
    const Classifier classifier =
        Classifier::load(stored(name), {.network = name[0] == 'm' ? tiny_net() : nullptr});
    EXPECT_NEAR(classifier.predict(deep).probabilities.at(0), dark, 1e-5) << name;

    const Trainer warm(shades(40), {.network = tiny_net(), .seed = 2});
    const data::Splits again = data::split(shades(40), {.earlier_split = classifier.info().split});
    for (std::int64_t i = 0; i < 8; ++i) {
      EXPECT_EQ(again.validation.name(i), warm.data().validation.name(i));
    }
  }
}

TEST(StoredFiles, ACheckpointOfVersion2Resumes) {
  const Scratch scratch;
  fs::copy_file(stored("checkpoint-v2.safetensors"), scratch / "checkpoint.safetensors");
  Trainer trainer(shades(40), {.network = tiny_net(), .out = scratch.path(), .resume = true});
  EXPECT_EQ(trainer.options().patience, 9);
  trainer.run();
  for (const auto& [name, tensor] : nn::load_tensors(stored("model-v2.safetensors"))) {
    EXPECT_THAT(trainer.classifier().network().state().at(name).to_vector<double>(),
                ::testing::Pointwise(DoubleNear(1e-4), tensor.to_vector<double>()));
  }
}

// PyTorch gave these from the files.
TEST(StoredFiles, ModelsOfTheOtherTasksOfVersion2Open) {
  const auto load = [](const char* name, data::TargetKind kind) {
    return Predictor::load(stored(name), {.network = squares_run(kind).network});
  };
  data::Image image(16, 1);
  std::ranges::fill(image.values(), 90);
  const Predictor regress = load("regress-v2.safetensors", data::TargetKind::Values);
  EXPECT_THAT(regress.predict(image).values, ElementsAre(DoubleNear(1077.7834, 1e-3)));
  EXPECT_THAT(regress.info().targets.columns, ElementsAre("grams"));

  const TaskPrediction tags =
      load("multilabel-v2.safetensors", data::TargetKind::Tags).predict(image);
  EXPECT_THAT(tags.probabilities,
              ElementsAre(DoubleNear(0.556627, 1e-5), DoubleNear(0.363111, 1e-5)));
  EXPECT_THAT(tags.labels, ElementsAre(1));  // By the thresholds 0.597 and 0.320.

  std::iota(image.values().begin(), image.values().end(), 0);
  const Predictor segment = load("segment-v2.safetensors", data::TargetKind::Mask);
  const data::Image mask = segment.predict(image).mask;
  EXPECT_EQ(std::ranges::count(mask.values(), 1), 157);
  EXPECT_EQ(segment.info().targets.ignore_index, 255);
}

// PyTorch gave these from the file, after Pillow's resize.
TEST(StoredFiles, ADetectorOfVersion2Opens) {
  const Predictor detector = Predictor::load(
      stored("detect-v2.safetensors"), {.network = squares_run(data::TargetKind::Boxes).network});
  const std::vector boxes = detector.predict(square_image(102)).boxes;
  ASSERT_EQ(boxes.size(), 1);
  EXPECT_NEAR(boxes[0].score, 0.5913, 1e-3);
  EXPECT_NEAR(boxes[0].left, 3.1157, 1e-3);
  EXPECT_NEAR(boxes[0].bottom, 11.3960, 1e-3);
  EXPECT_THAT(detector.info().thresholds, ElementsAre(0.44));
}

TEST(StoredFiles, AMultilabelCheckpointOfVersion2Resumes) {
  const Scratch scratch;
  fs::copy_file(stored("multilabel-checkpoint-v2.safetensors"), scratch / "checkpoint.safetensors");
  Trainer trainer(squares(data::TargetKind::Tags),
                  {.network = tiny_net(), .out = scratch.path(), .resume = true});
  EXPECT_EQ(trainer.predictor().info().thresholds.size(), 2);
  const TrainResult result = trainer.run();
  EXPECT_EQ(result.epochs.size(), 6);
  EXPECT_EQ(result.epochs[0].metrics.at(0).name, "mean_ap");
  EXPECT_GT(result.evaluation.metric("mean_ap"), 0.85);
}

/// The split record knows files by their bytes, which for PGM depend on no encoder.
void put_pgm(const fs::path& path, const data::Image& image) {
  put_file(path, fmt::format("P5 {} {} 255 ", image.width(), image.height()) +
                     std::string(image.values().begin(), image.values().end()));
}

/// The data of the files of version 3: 30 squares to train and validate on, and 6 to test on.
void put_stored_squares(const fs::path& folder) {
  for (int i = 0; i < 36; ++i) {
    const fs::path part = folder / (i < 30 ? "train" : "test");
    put_pgm(part / fmt::format("images/{}.pgm", i), square_image(i));
    put_pgm(part / fmt::format("masks/{}.pgm", i), square_mask(i));
  }
}

// PyTorch gave the float results from the files, and ONNX Runtime the int8 one.
TEST(StoredFiles, ModelsAndGraphsOfVersion3Open) {
  data::Image image(16, 1);
  std::iota(image.values().begin(), image.values().end(), 0);
  const auto network = squares_run(data::TargetKind::Mask).network;
  for (const char* name :
       {"segment-v3.safetensors", "segment-graph-v3.safetensors", "segment-int8-v3.safetensors"}) {
    const Predictor segment =
        Predictor::load(stored(name), {.network = name[8] == 'v' ? network : nullptr});
    const data::Image mask = segment.predict(image).mask;
    EXPECT_EQ(std::ranges::count(mask.values(), 1), 154) << name;
    const data::TargetFormat& targets = segment.info().targets;
    EXPECT_EQ(targets.layout, "masks");
    EXPECT_EQ(targets.encoding, "cp1252");
    EXPECT_EQ(targets.pages, data::Pages::Channels);
    EXPECT_EQ(targets.unlabelled, data::Unlabelled::Skip);
  }
  const Predictor regress = Predictor::load(
      stored("regress-v3.safetensors"), {.network = squares_run(data::TargetKind::Values).network});
  EXPECT_THAT(regress.predict(image).values, ElementsAre(DoubleNear(1135.2589, 1e-3)));
  EXPECT_THAT(regress.info().targets.columns, ElementsAre("poids é"));
  EXPECT_EQ(regress.info().targets.image_folder, "train/images");
  EXPECT_EQ(regress.info().targets.split_column, "fold");
}

TEST(StoredFiles, AModelOfVersion3KnowsItsTrainingImagesInAnotherFormat) {
  const Scratch scratch;
  for (int i = 0; i < 36; ++i) {
    put_png(scratch / fmt::format("images/{}.png", i), square_image(i));
    put_png(scratch / fmt::format("masks/{}.png", i), square_mask(i));
  }
  const TaskScores scores =
      Predictor::load(stored("segment-graph-v3.safetensors")).evaluate(scratch.path());
  ASSERT_EQ(scores.findings.size(), 1);
  EXPECT_EQ(scores.findings[0].kind, "trained_on");
  EXPECT_EQ(scores.findings[0].paths.size(), 23);  // The 24th was too like another for a signature.
}

TEST(StoredFiles, ACheckpointOfVersion3ResumesUnlessAMaskWasEdited) {
  const Scratch scratch;
  put_stored_squares(scratch / "data");
  const auto resume = [&] {
    fs::copy_file(stored("segment-checkpoint-v3.safetensors"), scratch / "checkpoint.safetensors",
                  fs::copy_options::overwrite_existing);
    return Trainer(scratch / "data", {.network = squares_run(data::TargetKind::Mask).network,
                                      .out = scratch.path(),
                                      .resume = true});
  };
  {
    Trainer trainer = resume();
    EXPECT_EQ(trainer.run().evaluation.images.size(), 6);
    for (const auto& [name, tensor] : nn::load_tensors(stored("segment-v3.safetensors"))) {
      EXPECT_THAT(trainer.predictor().network().state().at(name).to_vector<double>(),
                  ::testing::Pointwise(DoubleNear(1e-4), tensor.to_vector<double>()))
          << name;
    }
  }
  put_pgm(scratch / "data/train/masks/3.pgm", square_mask(4));
  EXPECT_THAT(resume, throws_with("edited", "3.pgm"));
}

TEST(StoredFiles, ALaterVersionIsRefusedByNumber) {
  const Scratch scratch;
  nn::save_tensors(scratch / "model", {}, {{"linnet", R"({"kind": "model", "version": 99})"}});
  EXPECT_THAT([&] { Classifier::load(scratch / "model"); }, throws_with("version 99"));
}

TEST(StoredFiles, AModelStopsGrowingWithTheDataAndStillKnowsItsHeldOutImages) {
  const Scratch scratch;
  std::vector<double> sizes;
  for (const int per_class : {700, 1000}) {
    const fs::path data = scratch / std::to_string(per_class);
    put_shades(data, {"dark", "light"}, per_class);
    const Trainer trainer(data, tiny_run());
    trainer.classifier().save(scratch / "model");
    sizes.push_back(static_cast<double>(fs::file_size(scratch / "model")));
    const Evaluation loaded =
        Classifier::load(scratch / "model", {.network = tiny_net()}).evaluate(data);
    EXPECT_EQ(loaded.images.size(), 2 * per_class / 5);
    EXPECT_EQ(loaded.loss,
              evaluate(trainer.classifier().network(), trainer.data().validation).loss);
    EXPECT_TRUE(loaded.findings.empty());
  }
  EXPECT_LT(sizes[0], 48'000);
  EXPECT_NEAR(sizes[0], sizes[1], 8);  // The digits of the mean and deviation.
}

}  // namespace
}  // namespace linnet::fixtures
