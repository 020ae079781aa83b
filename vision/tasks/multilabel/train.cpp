#include <linnet/arithmetic.h>
#include <linnet/loss.h>

#include <algorithm>
#include <cmath>

#include "core/internal/check.h"
#include "vision/model/internal/inference.h"
#include "vision/tasks/common.h"
#include "vision/tasks/multilabel/predict.h"
#include "vision/tasks/panels.h"
#include "vision/tasks/registry.h"
#include "vision/train/internal/presenting.h"

namespace linnet::multilabel {
namespace {

/// The precision and recall of predicting a class from the probability `threshold` up. As in
/// scikit-learn, 0 / 0 counts as 0.
struct OperatingPoint {
  double threshold = 1;
  double precision = 0;
  double recall = 0;

  double f1() const { return recall == 0 ? 0 : 2 * precision * recall / (precision + recall); }
};

/// Returns a point for each distinct probability of one class, from the highest down.
std::vector<OperatingPoint> precision_recall_curve(const TaskScores& scores,
                                                   const data::Dataset& dataset, std::size_t tag) {
  std::vector<std::pair<double, double>> ranked;  // Each image's probability and its true value.
  double positives = 0;
  for (const ImageScore& image : scores.images) {
    positives += ranked.emplace_back(image.values[tag], dataset.values(image.index)[tag]).second;
  }
  std::ranges::sort(ranked, std::greater());
  std::vector<OperatingPoint> curve;
  double hits = 0;
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    hits += ranked[i].second;
    if (i + 1 < ranked.size() && ranked[i + 1].first == ranked[i].first) continue;
    curve.push_back(
        {ranked[i].first, hits / static_cast<double>(i + 1), hits == 0 ? 0 : hits / positives});
  }
  return curve;
}

double average_precision(const std::vector<OperatingPoint>& curve) {
  double area = 0;
  for (std::size_t i = 0; i < curve.size(); ++i) {
    area += curve[i].precision * (curve[i].recall - (i == 0 ? 0 : curve[i - 1].recall));
  }
  return area;
}

/// Returns the threshold halfway between the point with the best F1 and the next lower probability.
double best_threshold(const std::vector<OperatingPoint>& curve) {
  const auto best = std::ranges::max_element(curve, {}, &OperatingPoint::f1);
  if (best->f1() == 0) return kPlainThreshold;
  return (best->threshold + (best + 1 == curve.end() ? 0 : best[1].threshold)) / 2;
}

class TagPresenter final : public Presenter {
  Description describe(const Prediction& prediction, const ModelInfo& info) const override {
    Json labels = Json::array();
    for (const std::int64_t tag : prediction.labels) labels.push_back(info.label(tag));
    return {ascii_json({{"labels", labels}, {"probabilities", prediction.probabilities}}),
            label_columns(prediction, info)};
  }

  // The row has the predicted classes, and then the probability of every class.
  PredictionTable tabulate(const Prediction& prediction, const ModelInfo& info) const override {
    PredictionTable table = Presenter::tabulate({.values = prediction.probabilities}, info);
    std::string tags;
    for (const std::int64_t tag : prediction.labels)
      tags += (tags.empty() ? "" : ";") + info.label(tag);
    table.columns.insert(table.columns.begin(), "labels");
    table.rows[0].insert(table.rows[0].begin(), tags);
    return table;
  }
};

class Multilabel final : public Task, public Inference {
  static constexpr std::size_t kMostCurvePoints = 200;

  data::TargetKind target_kind() const override { return data::TargetKind::Tags; }
  TaskRecipe recipe(const data::Dataset& train) const override {
    TaskRecipe usual = table_recipe(train);
    usual.plain_threshold = kPlainThreshold;
    return usual;
  }

  Tensor loss(const Tensor& outputs, const Tensor& targets, const TaskModel& model) const override {
    check_rows(outputs, model.info);
    return binary_cross_entropy_with_logits(outputs, targets);
  }

  std::vector<std::vector<double>> measure(const Tensor& outputs, const data::Dataset& /*dataset*/,
                                           const std::vector<std::int64_t>& /*indices*/,
                                           const TaskModel& model) const override {
    return probabilities(outputs, model.info);
  }

  void summarise(TaskScores& scores, const data::Dataset& dataset,
                 const ModelInfo& info) const override {
    for (std::size_t tag = 0; tag < dataset.classes().size(); ++tag) {
      const std::vector<OperatingPoint> curve = precision_recall_curve(scores, dataset, tag);
      const double threshold =
          info.thresholds.empty() ? best_threshold(curve) : info.thresholds[tag];
      OperatingPoint at;
      for (const OperatingPoint& point : curve) at = point.threshold >= threshold ? point : at;
      std::int64_t positives = 0;
      for (ImageScore& image : scores.images) {
        const double truth = dataset.values(image.index)[tag];
        positives += truth == 1 ? 1 : 0;
        if ((image.values[tag] >= threshold) != (truth == 1))
          image.error += std::abs(image.values[tag] - truth);
      }
      scores.thresholds.push_back(threshold);
      // A class that no image has cannot be scored, and NaN keeps it out of the means.
      const auto if_present = [&](double score) { return positives > 0 ? score : NAN; };
      scores.per_class.push_back({dataset.classes()[tag],
                                  positives,
                                  {{"f1", if_present(at.f1()), true},
                                   {"ap", if_present(average_precision(curve)), true},
                                   {"precision", if_present(at.precision), true},
                                   {"recall", if_present(at.recall), true},
                                   {"threshold", threshold}}});
    }
    scores.metrics = {mean_over_classes(scores, "ap", "mean_ap"), mean_over_classes(scores, "f1")};
  }

  double class_gain(const ImageScore& before, const ImageScore& after, std::size_t label,
                    const std::vector<double>& thresholds) const override {
    const auto has_tag = [&](const ImageScore& image) {
      return image.values[label] >= thresholds[label];
    };
    return has_tag(before) == has_tag(after) ? 0 : before.error - after.error;
  }

  std::vector<data::Finding> review(const TaskScores& /*scores*/,
                                    data::Augment /*augment*/) const override {
    return {{"thresholds",
             "the thresholds are chosen on the held-out images, so their F1 leans high. "
             "Go by the mean AP, or score a test set"}};
  }

  const Presenter& presenter() const override {
    static const TagPresenter shown;
    return shown;
  }
  deploy::OutputKind output_kind() const override { return deploy::OutputKind::Tags; }

  std::string panels(const ReportInput& input) const override {
    const std::vector<std::string>& names = input.dataset.classes();
    const auto points_of = [&](std::size_t tag) {
      const std::vector curve = precision_recall_curve(input.scores, input.dataset, tag);
      std::vector<std::pair<double, double>> points;
      for (std::size_t i = 0; i < curve.size(); i += 1 + curve.size() / kMostCurvePoints) {
        points.emplace_back(100 * curve[i].recall, 100 * curve[i].precision);
      }
      return points;
    };
    const auto listed = [&](const std::vector<std::int64_t>& tags) {
      std::string text;
      for (const std::int64_t tag : tags)
        text += (text.empty() ? "" : ", ") + html::escape(names[tag]);
      return text.empty() ? "none" : text;
    };
    return precision_recall_plots(input.scores, points_of) +
           worst_images("Most confident mistakes", input, [&](const ImageScore& image) {
             return fmt::format("<b>{}</b><br>is {}",
                                listed(tags_above(image.values, input.scores.thresholds)),
                                listed(input.dataset.classes_in(image.index)));
           });
  }
};

}  // namespace

void add_to(TaskList<Task>& tasks) { tasks.push_back(std::make_shared<Multilabel>()); }

}  // namespace linnet::multilabel
