#include "vision/model/internal/record.h"

#include "vision/image/internal/preprocessing_json.h"

namespace linnet {
namespace data {

NLOHMANN_JSON_SERIALIZE_ENUM(TargetKind, {{TargetKind::Label, "label"},
                                          {TargetKind::Tags, "tags"},
                                          {TargetKind::Values, "values"},
                                          {TargetKind::Mask, "mask"},
                                          {TargetKind::Boxes, "boxes"},
                                          {TargetKind::Custom, "custom"}})
NLOHMANN_JSON_SERIALIZE_ENUM(MaskCoding, {{MaskCoding::Levels, "levels"},
                                          {MaskCoding::Palette, "palette"},
                                          {MaskCoding::TwoTones, "two_tones"},
                                          {MaskCoding::Nearest, "nearest"},
                                          {MaskCoding::Listed, "listed"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Pages, {{Pages::Refuse, "refuse"},
                                     {Pages::First, "first"},
                                     {Pages::Images, "images"},
                                     {Pages::Channels, "channels"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Unlabelled, {{Unlabelled::Auto, "auto"},
                                          {Unlabelled::Background, "background"},
                                          {Unlabelled::Skip, "skip"}})

}  // namespace data

namespace {

constexpr int kFormatVersion = 3;

data::TargetFormat decode_targets(const Json& json) {
  const auto name = [&](const char* key) { return decode_names(Json::array({json.at(key)}))[0]; };
  data::TargetFormat format = {json.at("kind").get<data::TargetKind>(),
                               name("image_column"),
                               decode_names(json.at("columns")),
                               name("group_column"),
                               json.at("ignore_index").get<std::int64_t>(),
                               json.at("mask_values"),
                               json.at("mask_coding")};
  format.layout = json.at("layout");
  format.image_folder = name("image_folder");
  format.split_column = name("split_column");
  format.encoding = json.at("encoding");
  format.class_depth = json.at("class_depth");
  format.pages = json.at("pages");
  format.unlabelled = json.at("unlabelled");
  return format;
}

ModelInfo info_of(const Json& record) {
  ModelInfo info{.architecture = record.at("architecture"),
                 .classes = decode_names(record.at("classes")),
                 .preprocessing = record.at("preprocessing"),
                 .split = record.at("split"),
                 .timm_order = record.at("timm_order")};
  for (const Json& input : record.value("inputs", Json::array())) {
    info.inputs.push_back({input.at("shape"), input.at("int64") ? DType::Int64 : DType::Float32});
  }
  info.confidence = {record.value("temperature", 1.0), record.value("unknown_threshold", 0.0)};
  if (!(info.confidence.temperature > 0)) fail("its temperature is not positive");
  info.task = record.at("task");
  info.targets = decode_targets(record.at("targets"));
  info.median_image = {record.at("median_image").at(0), record["median_image"].at(1)};
  info.largest_image = {record.at("largest_image").at(0), record["largest_image"].at(1)};
  for (const auto& [key, row] : {std::pair{"output_scale", &info.output_scale},
                                 {"output_shift", &info.output_shift},
                                 {"thresholds", &info.thresholds}}) {
    record.at(key).get_to(*row);
    if (!row->empty() && row->size() != info.classes.size()) {
      fail("it has {} classes, but {} numbers in {}", info.classes.size(), row->size(), key);
    }
  }
  return info;
}

}  // namespace

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json encode_names(const std::vector<std::string>& names) {
  Json list = Json::array();
  for (const std::string& name : names) {
    const bool is_utf8 =
        dump(name) == Json(name).dump(-1, ' ', false, Json::error_handler_t::ignore);
    list.push_back(is_utf8 ? Json(name)
                           : Json(std::vector<std::uint8_t>(name.begin(), name.end())));
  }
  return list;
}

std::vector<std::string> decode_names(const Json& list) {
  std::vector<std::string> names;
  for (const Json& name : list) {
    if (name.is_string()) {
      names.push_back(name);
    } else {
      const std::vector<std::uint8_t> bytes = name;
      names.emplace_back(bytes.begin(), bytes.end());
    }
  }
  return names;
}

Json encode_targets(const data::TargetFormat& format) {
  return {{"kind", format.kind.value_or(data::TargetKind::Label)},
          {"image_column", encode_names({format.image_column})[0]},
          {"columns", encode_names(format.columns)},
          {"group_column", encode_names({format.group_column})[0]},
          {"ignore_index", format.ignore_index.value_or(-1)},
          {"mask_values", format.mask_values},
          {"mask_coding", format.mask_coding},
          {"layout", format.layout},
          {"image_folder", encode_names({format.image_folder})[0]},
          {"split_column", encode_names({format.split_column})[0]},
          {"encoding", format.encoding},
          {"class_depth", format.class_depth},
          {"pages", format.pages},
          {"unlabelled", format.unlabelled}};
}

Json record_of(std::string_view kind, const ModelInfo& info, const std::string& split) {
  Json inputs = Json::array();
  for (const auto& [shape, dtype] : info.inputs)
    inputs.push_back({{"shape", shape}, {"int64", dtype == DType::Int64}});
  return {{"kind", kind},
          {"version", kFormatVersion},
          {"architecture", info.architecture},
          {"classes", encode_names(info.classes)},
          {"preprocessing", info.preprocessing},
          {"timm_order", info.timm_order},
          {"task", info.task},
          {"targets", encode_targets(info.targets)},
          {"median_image", {info.median_image.height, info.median_image.width}},
          {"largest_image", {info.largest_image.height, info.largest_image.width}},
          {"output_scale", info.output_scale},
          {"output_shift", info.output_shift},
          {"thresholds", info.thresholds},
          {"inputs", inputs},
          {"temperature", info.confidence.temperature > 0 ? info.confidence.temperature : 1},
          {"unknown_threshold", info.confidence.threshold},
          {"split", split}};
}

Json parse_record(const std::string& text) {
  Json record = parse_json(text);
  const std::int64_t version = record.at("version");
  const std::string kind = record.at("kind");
  if (version < 1 || version > kFormatVersion) {
    fail("it has format version {}, but this release of Linnet reads versions 1 to {}", version,
         kFormatVersion);
  }
  if (kind != "model" && kind != "checkpoint" && kind != "graph") {
    fail("it is of kind \"{}\", which this release of Linnet does not know", kind);
  }
  upgrade(record);
  return record;
}

ModelFile model_in(const Json& record, const nn::TensorMap& tensors) {
  if (record.at("kind") != "checkpoint") return {info_of(record), tensors};
  ModelFile model = {info_of(record), tensors_under("model.", tensors)};
  if (tensors.contains(kSplitTensor)) {
    const auto text = tensors.at(kSplitTensor).to_vector<std::uint8_t>();
    model.info.split.assign(text.begin(), text.end());
  }
  return model;
}

}  // namespace linnet
