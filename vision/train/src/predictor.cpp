#include <linnet/models.h>
#include <linnet/predictor.h>

#include <atomic>
#include <mutex>

#include "core/internal/check.h"
#include "deploy/internal/stored_graph.h"
#include "nn/internal/unwrap.h"
#include "vision/data/internal/names.h"
#include "vision/model/internal/graph_network.h"
#include "vision/model/internal/inference.h"
#include "vision/model/internal/tasks.h"
#include "vision/train/internal/pretrained.h"
#include "vision/train/internal/registry.h"
#include "vision/train/internal/scoring.h"
#include "vision/train/internal/stored.h"

namespace linnet {
namespace {

const deploy::Graph* graph_behind(const nn::Module& network) {
  const auto* const captured = dynamic_cast<const GraphNetwork*>(&network);
  return captured != nullptr ? &captured->session.graph() : nullptr;
}

void check_names(const std::filesystem::path& path, std::int64_t classes, const ModelInfo& info) {
  if (!info.classes.empty() && std::ssize(info.classes) != classes) {
    fail("Predictor::load: {} has {} classes, but there are {} names for them", path.string(),
         classes, info.classes.size());
  }
}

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

std::unique_ptr<nn::Module> built_in_network(const std::filesystem::path& path,
                                             const ModelFile& file, const ModelInfo& info,
                                             const Task& task, bool is_own_task) {
  const bool classifies = info.task == ModelInfo().task;
  if (!classifies && (is_own_task || data::is_spatial(task.target_kind()))) {
    check_names(path, std::ssize(file.info.classes), info);
    std::unique_ptr network = task.network(info);
    network->load_state(file.state);
    return network;
  }
  // A classifier may be from elsewhere, with only its shapes to go by.
  const nn::ModelOptions shape = nn::infer_model_options(info.architecture, file.state);
  if (shape.classes == 0) {
    fail("Predictor::load: {} lacks the classifier of {}", path.string(), info.architecture);
  }
  if (shape.classes == 1 && classifies && !file.from_linnet) {
    fail(
        "Predictor::load: {} has one output, whose softmax is always 1. In its config.json, set "
        "\"problem_type\" to \"multi_label_classification\" for a sigmoid, or to \"regression\"",
        path.string());
  }
  check_names(path, shape.classes, info);
  std::unique_ptr network = nn::create_model(info.architecture, shape);
  // The classifier fits, so this differs from `load_state` only in excusing batch norm's counters.
  nn::load_pretrained(*network, file.state);
  return network;
}

std::shared_ptr<const Task> task_of(const ModelInfo& info, std::shared_ptr<const Task> given) {
  if (!given) return find_task(info.task);
  if (given->name() != info.task) {
    fail("Predictor: the task is {}, but the model's is {}", given->name(), info.task);
  }
  return given;
}

}  // namespace

/// The session of a loaded network, made for its first prediction.
struct Predictor::LazySession {
  std::mutex mutex;
  std::unique_ptr<GraphNetwork> network;
  std::atomic<bool> is_stale = false;  ///< Once the program could have changed the network.
};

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

Predictor::Predictor(const deploy::Graph& graph, ModelInfo info, std::shared_ptr<const Task> task)
    : Predictor(std::make_shared<GraphNetwork>(graph), std::move(info), std::move(task)) {}

Predictor::Predictor(std::shared_ptr<nn::Module> network, ModelInfo info,
                     std::shared_ptr<const Task> task)
    : network_(std::move(network)), info_(std::move(info)), task_(task_of(info_, std::move(task))) {
  if (!network_) fail("Predictor: the network is null");
  network_->eval();
}

Predictor Predictor::load(const std::filesystem::path& path, const LoadOptions& options) {
  if (options.network && !options.model.empty()) {
    fail("Predictor::load: give either the model {} or a network, not both", options.model);
  }
  const std::filesystem::path found = find_weights(fetch_weights(path, {options.model}));
  if (auto info = options.network ? std::nullopt : training::read_graph_info(found)) {
    if (!options.model.empty() && options.model != info->architecture) {
      fail("Predictor::load: the model is given as {}, but {} is a graph of another", options.model,
           found.string());
    }
    const deploy::Graph graph = deploy::load_graph(found);
    const Shape& output = graph.output_shape();
    const std::int64_t classes = output.size() == 2 ? output[1] : std::ssize(info->classes);
    info->classes = renamed_classes(info->classes, options.classes);
    info->preprocessing = training::preprocessing_to_predict(found, {*info}, options.preprocessing);
    if (!options.task) check_names(found, classes, *info);
    return {graph, *info, options.task};
  }
  const ModelFile file = training::read_weights(found, options.model, options.network != nullptr);
  ModelInfo info = file.info;
  if (!file.from_linnet && options.task) info.task = options.task->name();
  info.classes = renamed_classes(info.classes, options.classes);
  info.preprocessing = training::preprocessing_to_predict(found, file, options.preprocessing);

  const std::shared_ptr task = task_of(info, options.task);
  std::shared_ptr network = options.network;
  if (network) {
    network->load_state(nn::unwrap(file.state, network->state()));
  } else {
    network = built_in_network(found, file, info, *task, options.task != nullptr);
  }
  Predictor predictor(network, info, task);
  if (!options.network && !options.task && info.preprocessing.size != Size2d()) {
    predictor.session_ = std::make_shared<LazySession>();
  }
  if (!file.from_linnet && info.task == "multilabel" && file.info.classes.size() == 1) {
    predictor.findings_.push_back(
        {"one_output",
         "the weights have one output, which is read as a probability through a sigmoid. If it is "
         "a number, set \"problem_type\" to \"regression\" in their config.json"});
  }
  return predictor;
}

void Predictor::save(const std::filesystem::path& path) const {
  if (const deploy::Graph* graph = graph_behind(*network_)) {
    return deploy::write_graph(path, *graph, training::graph_metadata(info_));
  }
  training::write_model(path, {info_, network_->state()});
}

deploy::Graph Predictor::graph() const {
  if (const deploy::Graph* graph = graph_behind(*network_)) return *graph;
  return capture_model(*network_, info_);
}

Predictor Predictor::captured() const {
  Predictor result(graph(), info_, task_);
  result.findings_ = findings_;
  return result;
}

TaskPrediction Predictor::predict(const data::Image& image, const PredictOptions& options) const {
  check_prediction(image, info_, options);
  if (!session_ || session_->is_stale) return task_->predict(image, {*network_, info_}, options);
  {
    const std::lock_guard lock(session_->mutex);
    if (!session_->network) session_->network = std::make_unique<GraphNetwork>(graph());
  }
  return task_->predict(image, {*session_->network, info_}, options);
}

nn::Module& Predictor::network() const {
  if (session_) session_->is_stale = true;
  return *network_;
}

TaskScores Predictor::evaluate(const data::Dataset& dataset, const EvaluateOptions& options) const {
  ModelInfo named = info_;
  if (named.classes.empty()) {
    // A program's own network and its own dataset share their labels. Published weights do not.
    named.classes = info_.timm_order ? classes_of_outputs(*this, dataset) : dataset.classes();
  }
  // Opening fills in defaults from the data, which `predict` has no way to do.
  return training::score(*task_, {*network_, named},
                         dataset.with(info_.preprocessing).with_classes(named.classes), options);
}

TaskScores Predictor::evaluate(const std::filesystem::path& path,
                               const EvaluateOptions& options) const {
  data::OpenOptions open = as_trained(*this, options);
  open.part = options.part;
  data::Splits splits = data::open_validation(path, open);
  data::Dataset images = splits.validation;
  if (info_.classes.empty()) images = images.with_classes(classes_of_outputs(*this, images));
  TaskScores scores = evaluate(images, options);
  scores.findings.insert(scores.findings.begin(), splits.findings.begin(), splits.findings.end());
  scores.skipped.insert(scores.skipped.begin(), splits.skipped.begin(), splits.skipped.end());
  if (!info_.thresholds.empty() && splits.scored_part == data::Part::Validation) {
    scores.findings.push_back({"thresholds",
                               "the thresholds were chosen on the images that training "
                               "held out. If these are the same, their F1 leans high"});
  }
  return scores;
}

std::string Predictor::label(std::int64_t index) const {
  if (info_.classes.empty()) return std::to_string(index);
  if (index < 0 || index >= std::ssize(info_.classes)) {
    fail("Predictor::label: there is no class {} among {}", index, info_.classes.size());
  }
  return info_.classes[index];
}

}  // namespace linnet
