// Keypoints as a task of one's own: finds the eyes and the nose of drawn faces.
// Usage: keypoints OUT_FOLDER [EPOCHS]. Run it again to resume.
#include <linnet/linnet.h>

#include <cmath>
#include <iostream>

using namespace linnet;

constexpr std::int64_t kPoints = 3;  // The eye on the left, the eye on the right, and the nose.

/// Draws a face. For your own data, read an image and its points here.
data::Sample face(std::int64_t index) {
  Generator random(0, index);
  const double x = random.uniform(20, 60), y = random.uniform(18, 42), size = random.uniform(7, 12);
  const std::vector<data::Keypoint> points = {
      {x - size, y - size / 2}, {x + size, y - size / 2}, {x, y + size}};
  data::Image image({64, 80}, 1);
  for (std::int64_t row = 0; row < image.height(); ++row) {
    for (std::int64_t column = 0; column < image.width(); ++column) {
      const auto is_near = [&](const data::Keypoint& point, double radius) {
        return std::hypot(static_cast<double>(column) + 0.5 - point.x,
                          static_cast<double>(row) + 0.5 - point.y) < radius;
      };
      const bool is_eye = is_near(points[0], 3) || is_near(points[1], 3);
      const int level = is_eye                        ? 200
                        : is_near(points[2], 4)       ? 140
                        : is_near({x, y}, 1.8 * size) ? 70
                                                      : 0;
      image.values()[row * image.width() + column] = level + random.below(40);
    }
  }
  // In a mirror image the first two points trade places.
  return {.image = image, .targets = {{"points", data::Points(points, {1, 0, 2})}}};
}

/// Heat maps [N, points, H, W] -> the expected x and y of each, [N, points, 2].
Tensor positions(const Tensor& heat) {
  const Tensor shares = reshape(softmax(flatten(heat, 2), 2), heat.shape());
  const Tensor x = sum(sum(shares, 2) * (arange(heat.size(3), heat.dtype()) + 0.5), 2);
  const Tensor y = sum(sum(shares, 3) * (arange(heat.size(2), heat.dtype()) + 0.5), 2);
  return stack({x, y}, 2);
}

/// Returns each image's mean distance from its visible points [N, points, 3], in the input's
/// pixels.
Tensor distances(const Tensor& heat, const Tensor& points) {
  const Tensor gap = positions(heat) - slice(points, 2, 0, 2);
  const Tensor visible = select(points, 2, 2);
  return sum(sqrt(sum(gap * gap, 2) + 1e-4) * visible, 1) / clamp(sum(visible, 1), 1);
}

/// All that a shipped program needs of the task. It can link linnet::runtime alone.
struct FindPoints : virtual InferenceTask {
  std::string name() const override { return "keypoints"; }

  std::unique_ptr<nn::Module> network(const ModelInfo& info) const override {
    return std::make_unique<nn::Segmenter>(
        nn::create_backbone(info.architecture, {0, info.preprocessing.channels}), kPoints, 16);
  }

  Prediction predict(const data::Image& image, const TaskModel& model,
                     const PredictOptions& /*options*/) const override {
    const NoGrad no_grad;
    data::Points points(positions(model(data::preprocess(image, model.info.preprocessing)))[0]);
    points.warp(data::input_warp(image.size(), model.info.preprocessing).inverse());
    return {.fields = {{"points", points}}};
  }
};

struct Keypoints : Task, FindPoints {
  data::TargetKind target_kind() const override { return data::TargetKind::Custom; }

  Tensor loss(const Tensor& heat, const Tensor& points, const TaskModel& /*model*/) const override {
    return mean(distances(heat, points));
  }

  std::vector<std::vector<double>> measure_batch(const std::vector<Tensor>& outputs,
                                                 const data::Batch& batch,
                                                 const data::Dataset& /*dataset*/,
                                                 const TaskModel& /*model*/) const override {
    std::vector<std::vector<double>> rows;
    for (const double distance : distances(outputs[0], batch.labels).to_vector<double>())
      rows.push_back({distance});
    return rows;
  }

  void summarise(TaskScores& scores, const data::Dataset& /*dataset*/,
                 const ModelInfo& /*info*/) const override {
    double close = 0;
    for (ImageScore& image : scores.images) {
      image.error = image.values[0];
      close += image.error < 1 ? 1 : 0;
    }
    scores.metrics = {{"within_1_pixel", close / static_cast<double>(scores.images.size()), true}};
  }
};

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) throw Error("usage: keypoints OUT_FOLDER [EPOCHS]");
  const std::filesystem::path out = argv[1];
  const auto report = [](const EpochReport& epoch) {
    std::cout << "epoch " << epoch.epoch << "  within a pixel " << epoch.metrics[0].text()
              << std::endl;
  };
  Trainer(data::Dataset(300, face),
          {.model = "mobilenet_tiny",
           .preprocessing = {.size = {32, 40}},
           .transform = data::Compose{data::RandomHorizontalFlip(),
                                      data::RandomAffine({.degrees = 15, .translate = 0.05})},
           .epochs = argc == 3 ? std::stoi(argv[2]) : 10,
           .batch_size = 16,
           .out = out,
           .resume = true,
           .on_epoch = report,
           .task = std::make_shared<Keypoints>()})
      .run();

  const auto shipped =
      InferenceModel::load(out / "best.safetensors", std::make_shared<FindPoints>());
  data::Sample unseen = face(1000);
  const Prediction prediction = shipped.predict(unseen.image);
  std::cout << "true " << unseen.targets.json() << "\nfound " << prediction.fields.json() << '\n';
  prediction.fields.get("points").draw(unseen.image);
  data::write_image(out / "found.png", unseen.image);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
