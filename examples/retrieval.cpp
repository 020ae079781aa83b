// Learns an embedding in which images of one class lie close together, and searches with it.
// Usage: retrieval CLASS_FOLDERS OUT_FOLDER [WEIGHTS EPOCHS]. Run it again to resume.
#include <linnet/linnet.h>

#include <iostream>
#include <map>

using namespace linnet;

constexpr std::int64_t kDimensions = 64;
constexpr std::int64_t kImagesOfAClass = 4;
constexpr std::int64_t kBatchSize = 8 * kImagesOfAClass;
constexpr double kTemperature = 0.1;

/// Draws the images in runs of one class, so that each has others in its batch to be pulled
/// towards.
std::vector<std::int64_t> runs_of_a_class(const data::Dataset& dataset, Generator& random) {
  std::map<std::int64_t, std::vector<std::int64_t>> members;
  for (std::int64_t i = 0; i < dataset.size(); ++i) members[dataset.label(i)].push_back(i);
  std::vector<std::int64_t> order;
  while (std::ssize(order) < dataset.size() || order.size() % kBatchSize != 0) {
    const std::vector<std::int64_t>& own = members[dataset.label(random.below(dataset.size()))];
    for (int i = 0; i < kImagesOfAClass; ++i) order.push_back(own[random.below(std::ssize(own))]);
  }
  return order;
}

/// Images [N, C, H, W] -> vectors of length 1, [N, kDimensions].
struct Embedding : nn::Module {
  explicit Embedding(std::unique_ptr<nn::Backbone> features)
      : backbone(child("backbone", std::move(features))),
        projection(child("projection", nn::Linear(backbone.embedding_size(), kDimensions))) {}

  Tensor forward(const Tensor& images) override {
    const Tensor vectors = projection(backbone.embed(images));
    return vectors / sqrt(sum(vectors * vectors, 1, true) + 1e-12);
  }

  nn::Backbone& backbone;
  nn::Linear& projection;
};

/// All that a shipped program needs of the task. A prediction's `values` are the image's vector.
struct Embed : virtual InferenceTask {
  std::string name() const override { return "retrieval"; }
  std::unique_ptr<nn::Module> network(const ModelInfo& info) const override {
    return std::make_unique<Embedding>(
        nn::create_backbone(info.architecture, {0, info.preprocessing.channels}));
  }
};

/// Returns the cosines of all pairs, [N, N]. No vector counts as like itself.
Tensor similarities(const Tensor& vectors) {
  const Tensor places = arange(vectors.size(0));
  return where(unsqueeze(places, 0) == unsqueeze(places, 1), -10,
               matmul(vectors, transpose(vectors, 0, 1)));
}

struct Retrieval : Task, Embed {
  data::TargetKind target_kind() const override { return data::TargetKind::Label; }

  // The supervised contrastive loss of Khosla et al. (2020).
  Tensor loss(const Tensor& vectors, const Tensor& labels,
              const TaskModel& /*model*/) const override {
    const Tensor cosines = similarities(vectors);
    const Tensor partners =
        where(cosines < -2, 0, (unsqueeze(labels, 0) == unsqueeze(labels, 1)).to(vectors.dtype()));
    return -mean(sum(partners * log_softmax(cosines / kTemperature, 1), 1) /
                 clamp(sum(partners, 1), 1));
  }

  // The share of the validation images whose nearest other one is of their class.
  void summarise(TaskScores& scores, const data::Dataset& dataset,
                 const ModelInfo& /*info*/) const override {
    std::vector<Tensor> vectors;
    vectors.reserve(scores.images.size());
    for (const ImageScore& image : scores.images) vectors.push_back(from_vector(image.values));
    const auto nearest = argmax(similarities(stack(vectors)), 1).to_vector<std::int64_t>();
    double hits = 0;
    for (std::size_t i = 0; i < nearest.size(); ++i) {
      const bool is_hit =
          dataset.label(scores.images[i].index) == dataset.label(scores.images[nearest[i]].index);
      scores.images[i].error = is_hit ? 0 : 1;
      hits += is_hit ? 1 : 0;
    }
    scores.metrics = {{"recall_at_1", hits / static_cast<double>(nearest.size()), true}};
  }
};

int main(int argc, char** argv) try {
  if (argc != 3 && argc != 5)
    throw Error("usage: retrieval CLASS_FOLDERS OUT_FOLDER [WEIGHTS EPOCHS]");
  const std::filesystem::path out = argv[2];
  const auto report = [](const EpochReport& epoch) {
    std::cout << "epoch " << epoch.epoch << "  recall at 1 " << epoch.metrics[0].text()
              << std::endl;
  };
  Trainer trainer(argv[1], {.weights = argc == 5 ? argv[3] : "timm/mobilenetv2_100.ra_in1k",
                            .epochs = argc == 5 ? std::stoi(argv[4]) : 5,
                            .batch_size = kBatchSize,
                            .out = out,
                            .resume = true,
                            .on_epoch = report,
                            .task = std::make_shared<Retrieval>(),
                            .sampler = runs_of_a_class});
  trainer.run();

  const auto shipped = InferenceModel::load(out / "best.safetensors", std::make_shared<Embed>());
  const auto vector_of = [&](const data::Image& image) {
    return from_vector(shipped.predict(image).values);
  };
  const data::Splits& splits = trainer.data();
  std::vector<Tensor> gallery;
  gallery.reserve(splits.train.size());
  for (std::int64_t i = 0; i < splits.train.size(); ++i)
    gallery.push_back(vector_of(splits.train.image(i)));
  const Tensor cosines = sum(stack(gallery) * vector_of(splits.validation.image(0)), 1);
  std::cout << splits.validation.name(0) << " is most like "
            << splits.train.name(argmax(cosines, 0).item<std::int64_t>()) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
