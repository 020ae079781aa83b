// What `predict` prints: for each image a line of text, or an object.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "results.h"
#include "terminal.h"

namespace linnet::cli {
namespace {

struct Printed {
  Json object;
  std::string line;
};

void add_classes(Printed& out, const Predictor& predictor, const TaskPrediction& prediction,
                 int top) {
  const std::vector<double>& probabilities = prediction.probabilities;
  std::vector<std::int64_t> shown = prediction.labels;
  if (predictor.task()->target_kind() == data::TargetKind::Label) {
    out.object["label"] = predictor.label(shown[0]);
    shown.resize(probabilities.size());
    std::iota(shown.begin(), shown.end(), 0);
    std::ranges::stable_sort(shown, std::greater(),
                             [&](std::int64_t index) { return probabilities[index]; });
    shown.resize(std::min<std::size_t>(shown.size(), std::max(top, 1)));
    for (const std::int64_t index : shown) {
      out.object["top"].push_back({{"index", index},
                                   {"label", predictor.label(index)},
                                   {"probability", probabilities[index]}});
    }
  } else {
    Json& labels = out.object["labels"] = Json::array();
    for (const std::int64_t index : shown) labels.push_back(predictor.label(index));
  }
  out.object["probabilities"] = probabilities;
  for (const std::int64_t index : shown) {
    out.line +=
        fmt::format("\t{}\t{}", printable(predictor.label(index)), percent(probabilities[index]));
  }
}

/// The line has the count of each class.
void add_boxes(Printed& out, const Predictor& predictor, const TaskPrediction& prediction) {
  Json& boxes = out.object["boxes"] = Json::array();
  std::map<std::int64_t, int> counts;
  for (const data::BoundingBox& box : prediction.boxes) {
    boxes.push_back({{"label", predictor.label(box.label)},
                     {"score", box.score},
                     {"box", {box.left, box.top, box.right, box.bottom}}});
    ++counts[box.label];
  }
  for (const auto& [label, count] : counts)
    out.line += fmt::format("\t{}\t{}", printable(predictor.label(label)), count);
}

}  // namespace

void print_prediction(const std::string& path, const Predictor& predictor,
                      const TaskPrediction& prediction, const PredictionFiles& files, int top,
                      bool json) {
  Printed out{{{"path", path}}, printable(path)};
  if (!prediction.probabilities.empty()) add_classes(out, predictor, prediction, top);
  for (std::int64_t i = 0; i < std::ssize(prediction.values); ++i) {
    out.object["values"][data::to_utf8(predictor.label(i))] = prediction.values[i];
    out.line += fmt::format("\t{}\t{:.7g}", printable(predictor.label(i)), prediction.values[i]);
  }
  if (predictor.task()->target_kind() == data::TargetKind::Boxes)
    add_boxes(out, predictor, prediction);
  for (const auto& [key, file] : {std::pair{"mask", files.mask}, {"overlay", files.overlay}}) {
    if (file.empty()) continue;
    out.object[key] = file;
    out.line += "\t" + printable(file);
  }
  if (json) return print_json(out.object);
  fmt::print("{}\n", out.line);
}

}  // namespace linnet::cli
