#include "vision/data/formats/yolo_config.h"

#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "core/internal/check.h"
#include "vision/data/boxes/annotations.h"
#include "vision/data/internal/text.h"
#include "vision/data/src/parts.h"
#include "vision/data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMaxYamlBytes = 1 << 20;

/// Finds the path `entry` under the first of `bases` that has it. Exports keep the paths of the
/// machine that made them, or start with a "../" too many, so leading folders are dropped until it
/// is found.
fs::path locate_entry(std::string entry, const std::vector<fs::path>& bases) {
  std::ranges::replace(entry, '\\', '/');
  for (fs::path rest = entry; !rest.empty();) {
    for (const fs::path& base : bases) {
      if (is_there(base / rest)) return (base / rest).lexically_normal();
    }
    const fs::path shorter = rest.lexically_relative(*rest.begin());
    rest = shorter == "." || shorter == rest ? "" : shorter;
  }
  return {};
}

/// Returns the folder that `path:` names, or the YAML file's own folder if that path is on another
/// machine.
fs::path data_folder(const YAML::Node& yaml, const fs::path& own) {
  if (!yaml["path"] || !yaml["path"].IsScalar()) return own;
  std::string text = yaml["path"].Scalar();
  std::ranges::replace(text, '\\', '/');
  fs::path named = (fs::path(text) / "").lexically_normal().parent_path();
  if (is_folder(own / named)) return (own / named).lexically_normal();
  const bool is_elsewhere = named.is_absolute() || text.starts_with("..") ||
                            text.starts_with('~') || text.find(':') != text.npos;
  if (is_elsewhere || named.filename() == fs::canonical(own).filename()) return own;
  // Ultralytics reads a relative path from the working directory.
  if (is_folder(named)) return named;
  fail("its path is {}, which does not exist", text);
}

void read_class_names(const YAML::Node& yaml, YoloConfig& config) {
  const YAML::Node names = yaml["names"];
  config.has_names = names && (names.IsSequence() || names.IsMap());
  if (!config.has_names && !yaml["nc"]) fail("it has no list of \"names\"");
  const auto count =
      config.has_names ? static_cast<std::int64_t>(names.size()) : yaml["nc"].as<std::int64_t>();
  if (count > kMaxObjectClasses)
    fail("its {} classes are past the limit of {}", count, kMaxObjectClasses);
  for (std::int64_t label = 0; label < count; ++label) {
    if (config.has_names && !names[label]) fail("its \"names\" lack the number {}", label);
    config.classes.push_back(!config.has_names       ? std::to_string(label)
                             : names[label].IsNull() ? "null"
                                                     : names[label].as<std::string>());
  }
}

/// Adds the images of a folder, or of a text file that lists them.
void add_yolo_images(const FileList& files, const fs::path& path, Part part, YoloConfig& config) {
  std::vector<fs::path>& images = config.images[part];
  if (is_folder(path) || looks_like_image(path)) {
    std::ranges::copy(find_images(path), std::back_inserter(images));
    return;
  }
  config.files.push_back(path);
  for (const std::string& line : lines_of(files.text_of(path))) {
    const fs::path image = locate_entry(line, {path.parent_path(), config.root});
    if (!line.empty()) images.push_back(image.empty() ? path.parent_path() / line : image);
  }
}

}  // namespace

bool is_yolo_config(const fs::path& file) {
  bool has_classes = false;
  bool has_layers = false;
  for (const std::string& line : lines_of(peek(file))) {
    const std::vector<std::string> key = words_of(line.substr(0, line.find(':')));
    has_classes = has_classes || key == std::vector<std::string>{"names"} ||
                  key == std::vector<std::string>{"nc"};
    has_layers = has_layers || key == std::vector<std::string>{"backbone"};
  }
  return has_classes && !has_layers;
}

YoloConfig read_yolo_config(const FileList& files, const fs::path& file) try {
  const YAML::Node yaml = YAML::Load(files.text_of(file, kMaxYamlBytes));
  if (!yaml.IsMap()) fail("it has no list of \"names\"");
  YoloConfig config{.files = {file},
                    .root = data_folder(yaml, file.has_parent_path() ? file.parent_path() : ".")};
  read_class_names(yaml, config);
  if (const YAML::Node shape = yaml["kpt_shape"]) {
    config.keypoint_numbers =
        std::size_t{shape[0].as<std::uint16_t>()} * shape[1].as<std::uint16_t>();
  }
  for (const auto& entry : yaml) {
    const std::string& key = entry.first.Scalar();
    if (!is_plain_part_name(key) || entry.second.IsNull()) continue;
    const Part part = *part_named(key);
    for (const std::string& name : entry.second.IsSequence()
                                       ? entry.second.as<std::vector<std::string>>()
                                       : std::vector{entry.second.as<std::string>()}) {
      if (name.empty()) continue;
      // Roboflow writes "../valid/images" for a folder beside the file, and names even the splits
      // that it lacks.
      const bool is_roboflow = name.starts_with("../");
      const fs::path inside = config.root / (is_roboflow ? name.substr(3) : name);
      const fs::path path =
          is_there(inside) ? inside.lexically_normal() : locate_entry(name, {config.root});
      if (!path.empty()) {
        add_yolo_images(files, path, part, config);
      } else if (part == Part::Train || (part == Part::Validation && !is_roboflow)) {
        fail("its {} is {}, which does not exist", key, name);
      }
    }
  }
  return config;
} catch (const std::exception& error) {
  fail("{}: {}", file.string(), error.what());
}

}  // namespace linnet::data
