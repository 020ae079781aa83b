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

/// The feature vectors of some images, from `Embedder::embed`.
struct Embeddings {
  Tensor features;                           ///< The features: float32 [images, dimensions].
  std::vector<std::filesystem::path> paths;  ///< The path of the image in each row of `features`.
  std::vector<data::Skipped> skipped;  ///< The files that could not be read, which have no row.

  /// Writes `features` as a NumPy .npy file, atomically.
  void save(const std::filesystem::path& path) const;
};

/// Turns images into feature vectors with a built-in model that has its classifier removed.
class Embedder {
 public:
  /// Opens any weights that `Predictor::load` does, except a graph. They need not include a
  /// classifier. `model` names the architecture if the file does not, `preprocessing` replaces the
  /// recorded one if any of its fields is set, and `rounding` selects dynamic quantisation.
  static Embedder load(const std::filesystem::path& path, const std::string& model = {},
                       const data::Preprocessing& preprocessing = {},
                       deploy::DynamicQuantization rounding = deploy::DynamicQuantization::None);

  /// Returns the pooled features of each image that can be read. `on_progress` receives the number
  /// of images done. By default, TIFF pages are read as they were when the model was trained.
  Embeddings embed(
      const std::vector<std::filesystem::path>& files,
      const std::function<void(std::int64_t done, std::int64_t total)>& on_progress = {},
      data::Pages pages = data::Pages::Refuse) const;

 private:
  explicit Embedder(InferenceModel model) : model_(std::move(model)) {}

  InferenceModel model_;
};

}  // namespace linnet
