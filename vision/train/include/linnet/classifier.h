#pragma once

#include <linnet/predictor.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace linnet {

struct Prediction {
  std::int64_t index = 0;                  ///< Of the most probable class.
  std::string label = {};                  ///< Its name.
  std::vector<double> probabilities = {};  ///< In class order.
};

/// A `Predictor` of the task "classify", with results in a classifier's own forms. What is not
/// described here is as it is there.
class Classifier {
 public:
  /// Another task is an Error.
  explicit Classifier(Predictor predictor);
  Classifier(std::shared_ptr<nn::Module> network, ModelInfo info);
  Classifier(const deploy::Graph& graph, ModelInfo info);

  static Classifier load(const std::filesystem::path& path, const LoadOptions& options = {});
  void save(const std::filesystem::path& path) const { predictor_.save(path); }

  deploy::Graph graph() const { return predictor_.graph(); }
  Classifier captured() const { return Classifier(predictor_.captured()); }

  /// Takes a `data::Frame` too.
  Prediction predict(const data::Image& image) const;
  /// Scores the held-out images of a folder; see `data::open_validation`.
  Evaluation evaluate(const std::filesystem::path& folder,
                      const EvaluateOptions& options = {}) const;

  std::string label(std::int64_t index) const { return predictor_.label(index); }
  const ModelInfo& info() const { return predictor_.info(); }
  nn::Module& network() const { return predictor_.network(); }
  const std::vector<data::Finding>& findings() const { return predictor_.findings(); }
  const Predictor& predictor() const { return predictor_; }

 private:
  Predictor predictor_;
};

/// Reads class names from a UTF-8 text file, one a line.
std::vector<std::string> read_labels(const std::filesystem::path& path);

}  // namespace linnet
