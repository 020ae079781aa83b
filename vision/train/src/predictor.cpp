#include <linnet/models.h>
#include <linnet/predictor.h>
#include <linnet/report.h>

#include "core/internal/check.h"
#include "deploy/internal/stored_graph.h"
#include "vision/data/internal/names.h"
#include "vision/model/internal/graph_network.h"
#include "vision/model/internal/json_file.h"
#include "vision/tasks/registry.h"
#include "vision/train/internal/as_trained.h"
#include "vision/train/internal/intervals.h"
#include "vision/train/internal/pretrained.h"
#include "vision/train/internal/scoring.h"
#include "vision/train/internal/stored.h"

namespace linnet {
namespace {

/// `given` if there are any, and otherwise `own`. Names only label the outputs, so a list that
/// moves one of the model's own names would swap its answers.
std::vector<std::string> renamed_classes(const std::vector<std::string>& own,
                                         const std::vector<std::string>& given) {
  const data::ClassIndex index(own);
  for (std::size_t output = 0; output < std::min(own.size(), given.size()); ++output) {
    const std::optional<std::int64_t> known = index.find(given[output]);
    // Two outputs may share a name, as ImageNet's two cranes do.
    if (!known || own[*known] == own[output]) continue;
    fail(
        "--labels (LoadOptions::classes) makes '{}' class {}, but it is the model's class {}, so "
        "the answers would be swapped. Leave it out, or keep the model's order: {}",
        given[output], output, *known, data::list_of(own));
  }
  return given.empty() ? own : given;
}

/// For a model without class names, which of the dataset's classes each output stands for. Only
/// numbers can tell that, since tools sort names in different ways.
std::vector<std::string> classes_of_outputs(const Predictor& predictor,
                                            const data::Dataset& dataset) {
  const std::vector<std::string>& classes = dataset.classes();
  const bool has_labels = dataset.target_kind() == data::TargetKind::Label;
  if (dataset.size() == 0 || (!has_labels && classes.size() == 1)) return classes;
  std::vector<std::string> by_value = data::in_natural_order(classes);
  // A program's own network may have learnt the order of `data::open`, where "10" precedes "2".
  const bool may_reorder = has_labels && predictor.info().timm_order;
  if (!data::are_numbers(classes) || (by_value != classes && !may_reorder)) {
    fail(
        "the weights do not name their classes, so nothing says which output is which of {}. List "
        "the names in the order of the outputs, one a line, in a file for --labels "
        "(LoadOptions::classes)",
        data::list_of(classes));
  }
  const std::size_t outputs = predictor.predict(dataset.image(0)).probabilities.size();
  if (!has_labels || outputs == 0 || classes.size() == outputs) return by_value;
  std::vector<std::string> numbers(outputs);
  for (std::size_t output = 0; output < outputs; ++output) numbers[output] = std::to_string(output);
  if (!data::ClassIndex(numbers).find(by_value.back())) {
    fail(
        "the weights have {} outputs without names, but there is a class {}: name them with "
        "--labels (LoadOptions::classes)",
        outputs, by_value.back());
  }
  return numbers;
}

/// Throws if the classes, as `names` has them, do not fit the outputs of the file's network.
void check_outputs(const ModelFile& file, const std::vector<std::string>& names, bool is_own) {
  std::int64_t outputs = std::ssize(file.info.classes);
  if (file.graph && !is_own && file.graph->output_shape().size() == 2) {
    outputs = file.graph->output_shape()[1];
  } else if (!file.graph && !is_own && (!file.from_linnet || outputs == 0)) {
    outputs = nn::infer_model_options(file.info.architecture, file.state).classes;
  }
  if (outputs == 1 && !file.from_linnet && !is_own && file.info.task == ModelInfo().task) {
    fail(
        "it has one output, whose softmax is always 1. In its config.json, set "
        "\"problem_type\" to \"multi_label_classification\" for a sigmoid, or to \"regression\"");
  }
  if (outputs > 0 && !names.empty() && std::ssize(names) != outputs) {
    fail("it has {} classes, but there are {} names for them", outputs, names.size());
  }
}

}  // namespace

data::OpenOptions as_trained(const Predictor& predictor, const EvaluateOptions& options) {
  const ModelInfo& info = predictor.info();
  // Other data may be in another layout and encoding than the data that trained the model.
  data::TargetFormat stored = info.targets;
  stored.layout = stored.encoding = "";
  data::TargetFormat format = merge(options.targets, stored);
  format.kind = predictor.task()->target_kind();
  return {.preprocessing = info.preprocessing,
          .augment = data::Augment::None,
          .split = info.split,
          .classes = info.classes,
          .on_progress = options.on_progress,
          .targets = format};
}

Predictor::Predictor(std::shared_ptr<nn::Module> network, const ModelInfo& info,
                     const std::shared_ptr<const Task>& task)
    : InferenceModel(std::move(network), info, task), task_(task_named(info.task, task)) {}

Predictor::Predictor(const deploy::Graph& graph, const ModelInfo& info,
                     const std::shared_ptr<const Task>& task)
    : InferenceModel(graph, info, task), task_(task_named(info.task, task)) {}

Predictor::Predictor(const ModelFile& file, const LoadOptions& options)
    : InferenceModel(file, options.task, options.network),
      task_(task_named(file.info.task, options.task)) {
  // A program's own network or task may do what a session cannot.
  if (!options.network && !options.task && info().preprocessing.size != Size2d()) use_session();
}

Predictor Predictor::load(const std::filesystem::path& path, const LoadOptions& options) {
  if (options.network && !options.model.empty()) {
    fail("Predictor::load: give either the model {} or a network, not both", options.model);
  }
  const std::filesystem::path found = find_weights(fetch_weights(path, {options.model}));
  ModelFile file = training::read_weights(found, options.model, options.network != nullptr,
                                          /*may_be_graph=*/!options.network);
  if (!file.from_linnet && options.task) file.info.task = options.task->name();
  const std::vector<std::string> names = renamed_classes(file.info.classes, options.classes);
  file.info.preprocessing = training::preprocessing_to_predict(found, file, options.preprocessing);
  const bool has_one_tag =
      !file.from_linnet && file.info.task == "multilabel" && file.info.classes.size() == 1;
  Predictor predictor = reading(found, [&] {
    check_outputs(file, names, /*is_own=*/options.network || options.task);
    file.info.classes = names;
    return Predictor(file, options);
  });
  if (has_one_tag) {
    predictor.findings_.push_back(
        {"one_output",
         "the weights have one output, which is read as a probability through a sigmoid. If it is "
         "a number, set \"problem_type\" to \"regression\" in their config.json"});
  }
  return predictor;
}

PretrainedBackbone load_backbone(const std::filesystem::path& path, const LoadOptions& options) {
  const std::filesystem::path found = find_weights(fetch_weights(path, {options.model}));
  const ModelFile file = training::read_weights(found, options.model, /*own_network=*/false);
  const data::Preprocessing input =
      training::preprocessing_to_predict(found, file, options.preprocessing);
  std::unique_ptr backbone = nn::create_backbone(file.info.architecture, {0, input.channels});
  nn::load_pretrained(*backbone, training::backbone_weights(file));
  backbone->eval();
  return {std::move(backbone),
          {.architecture = file.info.architecture,
           .preprocessing = input,
           .split = file.info.split,
           .targets = {.pages = file.info.targets.pages}}};
}

void Predictor::save(const std::filesystem::path& path) const {
  if (const deploy::Graph* graph = graph_behind(module())) {
    return deploy::write_graph(path, *graph, training::graph_metadata(info()));
  }
  training::write_model(path, {info(), module().state()});
}

Predictor Predictor::captured() const {
  Predictor result(graph(), info(), task_);
  result.findings_ = findings_;
  return result;
}

TaskScores Predictor::score_validation(const data::Splits& splits, std::string_view subject,
                                       const EvaluateOptions& options) const {
  const data::Dataset& dataset = splits.validation;
  check_options({.tiles = options.tiles});
  ModelInfo named = info();
  if (named.classes.empty()) {
    // A program's own network and its own dataset share their labels. Published weights do not.
    named.classes = info().timm_order ? classes_of_outputs(*this, dataset) : dataset.classes();
  }
  // Opening fills in defaults from the data, which `predict` has no way to do.
  const data::Dataset images = dataset.with(info().preprocessing).with_classes(named.classes);
  const TaskModel model{.network = runner(), .info = named, .tiles = options.tiles};
  TaskScores scores = score(*task_, model, images, {options.on_progress});
  add_bootstrap_interval(scores, *task_, images, named);
  scores.findings.insert(scores.findings.begin(), splits.findings.begin(), splits.findings.end());
  scores.skipped.insert(scores.skipped.begin(), splits.skipped.begin(), splits.skipped.end());
  if (options.on_report)
    options.on_report(evaluation_report(*task_, model, images, scores, subject));
  return scores;
}

TaskScores Predictor::evaluate(const data::Dataset& dataset, const EvaluateOptions& options) const {
  return score_validation({.validation = dataset}, "a dataset", options);
}

TaskScores Predictor::evaluate(const std::filesystem::path& path,
                               const EvaluateOptions& options) const {
  data::OpenOptions open = as_trained(*this, options);
  open.part = options.part;
  data::Splits splits = data::open_validation(path, open);
  data::Dataset& images = splits.validation;
  if (info().classes.empty()) images = images.with_classes(classes_of_outputs(*this, images));
  if (!info().thresholds.empty() && splits.scored_part == data::Part::Validation) {
    splits.findings.push_back({"thresholds",
                               "the thresholds were chosen on the images that training "
                               "held out. If these are the same, their F1 leans high"});
  }
  return score_validation(splits, path.string(), options);
}

}  // namespace linnet
