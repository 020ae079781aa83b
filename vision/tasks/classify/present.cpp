#include <linnet/heat_map.h>

#include "core/internal/check.h"
#include "vision/tasks/classify/classify.h"
#include "vision/tasks/common.h"
#include "vision/train/internal/presenting.h"

namespace linnet::classify {
namespace {

class ClassPresenter final : public Presenter {
  Terms terms() const override { return {.metrics = {"accuracy", "balanced_accuracy"}}; }

  std::vector<std::int64_t> counts(const data::Dataset& dataset) const override {
    return dataset.class_counts();
  }

  std::string headline(const TaskScores& scores, std::string_view part) const override {
    return fmt::format("Accuracy {} on {} {} images (balanced: {})", percent(scores.accuracy()),
                       scores.images.size(), part, percent(scores.balanced_accuracy()));
  }

  Description describe(const Prediction& prediction, const ModelInfo& info) const override {
    Json json = {{"label", prediction.is_unknown ? Json() : Json(prediction.label)},
                 {"probabilities", prediction.probabilities}};
    for (const std::int64_t index : prediction.labels) {
      json["top"].push_back({{"index", index},
                             {"label", info.label(index)},
                             {"probability", prediction.probabilities[index]}});
    }
    std::vector columns = label_columns(prediction, info);
    if (prediction.is_unknown)
      columns[0] = fmt::format("(none of these; nearest is {})", columns[0]);
    return {ascii_json(json), columns};
  }

  PredictionTable tabulate(const Prediction& prediction, const ModelInfo& info) const override {
    PredictionTable table{{"label", "probability"},
                          {{prediction.label, prediction.probabilities[prediction.index]}}};
    for (std::size_t place = 1; place < prediction.labels.size(); ++place) {
      const std::int64_t index = prediction.labels[place];
      table.columns.insert(table.columns.end(), {fmt::format("label_{}", place + 1),
                                                 fmt::format("probability_{}", place + 1)});
      table.rows[0].insert(table.rows[0].end(),
                           {info.label(index), prediction.probabilities[index]});
    }
    return table;
  }

  std::vector<std::unique_ptr<PredictionWriter>> writers(
      const InferenceModel& model, const WriteOptions& options,
      std::vector<InputImage>& images) const override {
    std::vector all = Presenter::writers(model, {{}, options.format, options.annotations}, images);
    const auto drawn = [&model](const data::Image& image, const Prediction& prediction) {
      return drawing_bytes(draw_heat_map(image, heat_map(model, image, prediction.index)));
    };
    if (!options.out.empty()) all.push_back(picture_writer(options.out, "heatmap", "jpg", drawn));
    return all;
  }

  Description describe_mistake(const ImageScore& image, const TaskScores& scores) const override {
    const Guess guess(image);
    const std::string& label = scores.per_class[guess.label].name;
    const std::string& predicted = scores.per_class[guess.predicted].name;
    return {ascii_json(
                {{"label", label}, {"predicted", predicted}, {"probability", guess.probability}}),
            {"is " + label, "taken for " + predicted, percent(guess.probability)}};
  }
};

}  // namespace

const Presenter& classifier_presenter() {
  static const ClassPresenter presenter;
  return presenter;
}

}  // namespace linnet::classify
