// The network learns each target in standard deviations from its mean. The model's scale and shift
// turn that back into the user's units.
#include <linnet/arithmetic.h>
#include <linnet/loss.h>

#include <cmath>

#include "core/internal/check.h"
#include "vision/model/internal/inference.h"
#include "vision/tasks/common.h"
#include "vision/tasks/panels.h"
#include "vision/tasks/registry.h"
#include "vision/tasks/regress/predict.h"

namespace linnet::regress {
namespace {

struct Spread {
  double mean = 0;
  double variance = 0;
};

Spread spread_of(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  // Summing offsets from the first value gives equal values a variance of exactly 0.
  double offset = 0;
  for (const double value : values) offset += (value - values[0]) / count;
  Spread spread{values[0] + offset};
  for (const double value : values) spread.variance += std::pow(value - spread.mean, 2) / count;
  return spread;
}

class ValuePresenter final : public Presenter {
  Terms terms() const override { return {.item = "target", .items = "targets"}; }

  std::vector<std::int64_t> counts(const data::Dataset& dataset) const override {
    return std::vector<std::int64_t>(dataset.classes().size(), dataset.size());
  }
};

class Regress final : public Task, public Inference {
  static constexpr std::size_t kMostPlots = 6;
  static constexpr std::size_t kMostDots = 2000;

  data::TargetKind target_kind() const override { return data::TargetKind::Values; }

  void prepare(data::Splits& splits, ModelInfo& info) const override {
    Task::prepare(splits, info);
    for (std::size_t t = 0; t < info.classes.size(); ++t) {
      std::vector<double> values(splits.train.size());
      for (std::int64_t i = 0; i < splits.train.size(); ++i) values[i] = splits.train.values(i)[t];
      const auto [mean, variance] = spread_of(values);
      info.output_shift.push_back(mean);
      info.output_scale.push_back(variance > 0 ? std::sqrt(variance) : 1);
      if (variance == 0) {
        splits.findings.push_back(
            {"constant_target",
             fmt::format("'{}' is {} in every training image", info.classes[t], mean)});
      } else if (std::abs(mean) > 1e5 * std::sqrt(variance)) {
        fail(
            "regress: '{}' varies by only {:.3g} around {:.10g}, which float32 cannot resolve; "
            "subtract that from it",
            info.classes[t], std::sqrt(variance), mean);
      }
    }
  }

  TaskRecipe recipe(const data::Dataset& train) const override { return table_recipe(train); }

  Tensor loss(const Tensor& outputs, const Tensor& targets, const TaskModel& model) const override {
    check_rows(outputs, model.info);
    const std::vector<double>& scale = model.info.output_scale;
    const Tensor unit = scale.empty() ? ones({1}) : from_vector(scale).to(outputs.dtype());
    // A squared error would let a few wrong labels dominate the gradient.
    return smooth_l1_loss(outputs / unit, targets / unit, {.beta = 0.5});
  }

  void summarise(TaskScores& scores, const data::Dataset& dataset,
                 const ModelInfo& /*info*/) const override {
    const auto images = static_cast<double>(scores.images.size());
    for (std::size_t t = 0; t < dataset.classes().size(); ++t) {
      std::vector<double> truths;
      truths.reserve(scores.images.size());
      for (const ImageScore& image : scores.images)
        truths.push_back(dataset.values(image.index)[t]);
      const double variance = spread_of(truths).variance;
      double absolute = 0;
      double square = 0;
      for (ImageScore& image : scores.images) {
        const double error = std::abs(image.values[t] - dataset.values(image.index)[t]);
        absolute += error / images;
        square += error * error / images;
        image.error += error / (variance > 0 ? std::sqrt(variance) : 1) /
                       static_cast<double>(dataset.classes().size());
      }
      // For targets that do not vary, this follows scikit-learn.
      const double r2 = images < 2     ? NAN
                        : variance > 0 ? 1 - square / variance
                        : square == 0  ? 1
                                       : 0;
      scores.per_class.push_back({dataset.classes()[t],
                                  std::ssize(scores.images),
                                  {{"r2", r2}, {"mae", absolute}, {"rmse", std::sqrt(square)}}});
    }
    scores.metrics = {mean_over_classes(scores, "r2"), mean_over_classes(scores, "mae"),
                      mean_over_classes(scores, "rmse")};
  }

  const Presenter& presenter() const override {
    static const ValuePresenter shown;
    return shown;
  }

  std::string panels(const ReportInput& input) const override {
    const std::vector<std::string>& names = input.dataset.classes();
    const std::vector<ImageScore>& images = input.scores.images;
    std::string plots;
    for (std::size_t t = 0; t < std::min(names.size(), kMostPlots); ++t) {
      html::Series dots{.name = "predicted", .has_line = false};
      for (std::size_t i = 0; i < images.size(); i += 1 + images.size() / kMostDots) {
        dots.points.emplace_back(input.dataset.values(images[i].index)[t], images[i].values[t]);
      }
      const auto [low, high] = std::ranges::minmax(dots.points);
      const html::Series ideal{
          "ideal", {{low.first, low.first}, {high.first, high.first}}, true, false};
      plots += html::plot(names[t] + ": predicted against true", "true value", {ideal, dots});
    }
    return html::row(plots) + worst_images("Largest errors", input, [&](const ImageScore& image) {
             std::string caption;
             for (std::size_t t = 0; t < std::min(names.size(), kMostPlots); ++t) {
               caption += fmt::format("{} <b>{:.4g}</b>, is {:.4g}<br>", html::escape(names[t]),
                                      image.values[t], input.dataset.values(image.index)[t]);
             }
             return caption;
           });
  }
};

}  // namespace

void add_to(TaskList<Task>& tasks) { tasks.push_back(std::make_shared<Regress>()); }

}  // namespace linnet::regress
