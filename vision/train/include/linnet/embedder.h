#pragma once

#include <linnet/dataset.h>
#include <linnet/inference_model.h>
#include <linnet/session.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

// What `linnet embed` does.
namespace linnet {

struct Embeddings {
  Tensor features;                           ///< Float32 [images, dimensions].
  std::vector<std::filesystem::path> paths;  ///< One for each row.
  std::vector<data::Skipped> skipped;

  /// The features as a NumPy .npy file, replaced in one step.
  void save(const std::filesystem::path& path) const;
};

/// A built-in model without its classifier, and its preprocessing.
class Embedder {
 public:
  /// Opens what `Predictor::load` does, except graphs. The weights need have no classifier.
  /// `model` and `preprocessing` are as in `LoadOptions`, and `rounding` as in `SessionOptions`.
  static Embedder load(const std::filesystem::path& path, const std::string& model = {},
                       const data::Preprocessing& preprocessing = {},
                       deploy::DynamicQuantization rounding = deploy::DynamicQuantization::None);

  /// The pooled features of each image that can be read. By default, `pages` is the model's own.
  Embeddings embed(
      const std::vector<std::filesystem::path>& files,
      const std::function<void(std::int64_t done, std::int64_t total)>& on_progress = {},
      data::Pages pages = data::Pages::Refuse) const;

 private:
  explicit Embedder(InferenceModel model) : model_(std::move(model)) {}

  InferenceModel model_;
};

}  // namespace linnet
