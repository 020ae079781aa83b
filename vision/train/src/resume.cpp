#include "vision/train/src/resume.h"

#include "vision/data/internal/split_record.h"
#include "vision/image/internal/preprocessing_json.h"
#include "vision/model/internal/record.h"
#include "vision/train/internal/fingerprint.h"
#include "vision/train/src/options.h"

namespace linnet::training {
namespace {

constexpr const char* kMaskDigests = "masks";

/// Returns all that a resume has to keep.
Json fixed_settings(const ModelInfo& info, const std::string& settings) {
  Json fixed = fallback_settings();
  const Json all = parse_json(settings);
  fixed.update(all.at("recipe"));
  // Earlier files have this among the settings that may change.
  if (all.at("setup").contains("validation_fraction"))
    fixed["validation_fraction"] = all["setup"]["validation_fraction"];
  fixed.update({{"range", nullptr},
                {"tile_scale", nullptr},
                {"model", info.architecture},
                {"classes", encode_names(info.classes)},
                {"task", info.task}});
  fixed.update(Json(info.preprocessing));
  fixed.update(encode_targets(info.targets));
  // Whatever the last three change shows in the images and their targets.
  for (const char* key : {"head", "layout", "image_folder", "encoding"}) fixed.erase(key);
  return fixed;
}

}  // namespace

Json stored_settings(const Checkpoint& checkpoint, const std::filesystem::path& out) {
  const Json stored = parse_json(checkpoint.settings);
  if (stored.at("recipe").empty()) {
    fail(
        "Trainer: the checkpoint in {} is from a program's own loop. Give it as the weights of a "
        "new run",
        out.string());
  }
  Json settings = stored["recipe"];
  settings.update(stored.at("setup"));
  return settings;
}

RunRecord record_in(const Json& settings) {
  return {settings.at("weights"),
          settings.at("train_images"),
          settings.at("validation_images"),
          settings.at("head"),
          decode_names(Json::array({settings.at("folder")})).at(0),
          settings.at("replaces_weights")};
}

void record_data(RunSetup& run, RunRecord record, bool is_resumed) {
  // Before version 3, Pascal VOC's boxes were read a pixel short, so their fingerprints differ.
  if (!is_resumed || data::SplitRecord(run.info.split).version() >= 3 ||
      run.info.targets.layout != "voc") {
    record.train_images = fingerprint(run.splits.train);
    record.validation_images = fingerprint(run.splits.validation);
  }
  Json settings = settings_of(run.recipe);
  settings["recipe"].update({{"weights", record.weights},
                             {"train_images", record.train_images},
                             {"validation_images", record.validation_images},
                             {"head", record.head},
                             {"lower_is_better", run.recipe.metric.lower_is_better}});
  settings["setup"].update({{"folder", encode_names({record.folder}).at(0)},
                            {"replaces_weights", record.replaces_weights}});
  run.settings = dump(settings);
  if (const std::vector digests = mask_digests(run.splits); !digests.empty())
    run.digests[kMaskDigests] = from_vector(digests);
}

void record_recipe(RunSetup& run) {
  Json settings = parse_json(run.settings);
  settings["recipe"].update(settings_of(run.recipe).at("recipe"));
  run.settings = dump(settings);
}

void check_same_as(const Checkpoint& checkpoint, const RunSetup& run) {
  std::vector<std::string> changes;
  for (const data::Finding& finding : run.splits.findings) {
    if (finding.kind == "changed") changes.push_back(finding.message);
  }
  const Json now = fixed_settings(run.info, run.settings);
  const Json then = fixed_settings(checkpoint.info, checkpoint.settings);
  for (const auto& item : now.items()) {
    const std::string is = dump(item.value());
    const std::string was = dump(then.value(item.key(), item.value()));
    if (is != was) changes.push_back(fmt::format("{} is {}, but was {}", item.key(), is, was));
  }
  if (checkpoint.extra.contains(kMaskDigests)) {
    const std::string edited =
        edited_masks(run.splits, checkpoint.extra.at(kMaskDigests).to_vector<std::int64_t>());
    if (!edited.empty()) changes.push_back(edited);
  }
  if (!changes.empty()) {
    fail("Trainer: cannot resume the run in {}: {}", run.recipe.out.string(),
         fmt::join(changes, "; "));
  }
}

std::map<std::string, std::string> shared_settings(const RunSetup& run) {
  std::map<std::string, std::string> texts = {{"model", run.info.architecture},
                                              {"task", run.info.task},
                                              {"classes", fmt::format("{}", run.info.classes)},
                                              {"preprocessing", describe(run.info.preprocessing)}};
  const Json recipe = parse_json(run.settings).at("recipe");
  for (const auto& item : recipe.items()) {
    if (item.key() != "head")
      texts[item.key()] =
          item.value().is_string() ? item.value().get<std::string>() : dump(item.value());
  }
  return texts;
}

}  // namespace linnet::training
