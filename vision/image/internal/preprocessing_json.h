#pragma once

#include <linnet/preprocessing.h>

#include <nlohmann/json.hpp>

// The names of these fields are part of the model file and of the ONNX metadata.
namespace linnet::data {

inline void to_json(nlohmann::json& json, const Preprocessing& preprocessing) {
  json = {{"size", {preprocessing.size.height, preprocessing.size.width}},
          {"channels", preprocessing.channels},
          {"resize", to_string(preprocessing.resize)},
          {"crop_fraction", preprocessing.crop_fraction},
          {"interpolation", to_string(preprocessing.filter())},
          {"mean", preprocessing.mean},
          {"std", preprocessing.deviation}};
  if (const auto [black, white] = preprocessing.range; white != 0) json["range"] = {black, white};
  if (preprocessing.resize == Resize::Tile) json["tile_scale"] = preprocessing.tile_scale;
}

inline void from_json(const nlohmann::json& json, Preprocessing& preprocessing) {
  preprocessing = {
      .size = {json.at("size").at(0), json.at("size").at(1)},
      .channels = json.at("channels"),
      .resize = parse_resize(json.at("resize").get<std::string>()),
      .crop_fraction = json.at("crop_fraction"),
      .interpolation = parse_interpolation(json.at("interpolation").get<std::string>()),
      .mean = json.at("mean"),
      .deviation = json.at("std"),
      .tile_scale = json.value("tile_scale", 0.0)};
  if (json.contains("range")) preprocessing.range = {json["range"].at(0), json["range"].at(1)};
}

}  // namespace linnet::data
