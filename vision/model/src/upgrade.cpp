// Brings the record of an earlier format version up to today's, so that no reader knows of
// versions.
#include "vision/model/internal/record.h"

namespace linnet {
namespace {

/// Adds each of `fields` that the object lacks.
void fill_in(Json& object, const Json& fields) {
  for (const auto& field : fields.items()) object.emplace(field.key(), field.value());
}

/// Upgrades a record of version 1, which had only classifiers and one training recipe.
void from_version_1(Json& record) {
  const Json none = Json::array();
  fill_in(record, {{"timm_order", false},
                   {"task", "classify"},
                   {"targets",
                    {{"kind", "label"},
                     {"image_column", ""},
                     {"columns", none},
                     {"group_column", ""},
                     {"ignore_index", -1},
                     {"mask_values", none},
                     {"mask_coding", "levels"}}},
                   {"median_image", {0, 0}},
                   {"largest_image", {0, 0}},
                   {"output_scale", none},
                   {"output_shift", none},
                   {"thresholds", none}});
  if (record.at("kind") != "checkpoint") return;
  fill_in(record.at("recipe"), {{"optimizer", "adamw"},
                                {"whiten", false},
                                {"alternate_flips", false},
                                {"shifts", true},
                                {"views", 0},
                                {"own_loss", false},
                                {"own_optimizer", false},
                                {"own_metric", ""},
                                {"head", none},
                                {"freeze_early_stages", false},
                                {"even_batches", false}});
  fill_in(
      record["setup"],
      {{"folder", ""}, {"mixed_precision", false}, {"replaces_weights", true}, {"start_time", 0}});
  for (Json& epoch : record.at("progress").at("epochs")) {
    if (epoch.contains("metrics")) continue;
    epoch["metrics"] =
        Json::array({Json::array({"balanced_accuracy", epoch.at("balanced_accuracy"), true}),
                     Json::array({"accuracy", epoch.at("accuracy"), true})});
  }
}

/// Upgrades a record of version 2, which read the first page of a TIFF, took an unlabelled image
/// for background, and knew one name for a table's split column.
void from_version_2(Json& record) {
  Json& targets = record.at("targets");
  const bool is_table = !targets.at("columns").empty();
  fill_in(targets, {{"layout", ""},
                    {"image_folder", ""},
                    {"split_column", is_table ? "split" : ""},
                    {"encoding", ""},
                    {"class_depth", 0},
                    {"pages", "first"},
                    {"unlabelled", "background"}});
  if (is_table && targets.at("group_column") == Json("")) targets["group_column"] = "none";
  if (record.contains("setup") && record["setup"].value("validation_fraction", 0.0) < 0)
    record["setup"].erase("validation_fraction");
}

}  // namespace

void upgrade(Json& record) {
  if (record.at("version") >= 3) return;
  // A classifier of version 2 lacks the fields of a task too.
  from_version_1(record);
  from_version_2(record);
}

}  // namespace linnet
