// YOLO: a text file of rows for each image, beside it or under labels/, and perhaps a data.yaml.
#include <linnet/output_files.h>

#include <algorithm>
#include <set>

#include "core/internal/check.h"
#include "vision/data/formats/readers.h"
#include "vision/data/formats/yolo_config.h"
#include "vision/data/formats/yolo_rows.h"
#include "vision/data/internal/text.h"
#include "vision/data/src/part_lists.h"
#include "vision/data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Finds each image's label file: under a labels/ in place of the last images/ of its path, or else
/// beside it.
class YoloLabelFinder {
 public:
  /// Returns the path of an image's label file, or an empty path if there is none.
  fs::path labels_of(const fs::path& image) {
    const fs::path name = image.filename().replace_extension(".txt");
    for (const fs::path& folder : folders_for(image.parent_path())) {
      const Contents& contents = contents_of(folder);
      if (contents.own_output.contains(name)) {
        fail(
            "{} is a prediction of Linnet's, not a label. To use it as one, check it and then "
            "delete {}",
            (folder / name).string(), (folder / kOutputListName).string());
      }
      const auto found = contents.files.find(name);
      if (found != contents.files.end()) return found->second;
    }
    return {};
  }

  /// Returns the text files in the folders that have been searched.
  std::set<fs::path> files_seen() const {
    std::set<fs::path> files;
    for (const auto& [folder, contents] : contents_) {
      for (const auto& [name, file] : contents.files) files.insert(file);
    }
    return files;
  }

 private:
  struct Contents {
    /// The label files, by their names both as written and percent-decoded.
    std::map<std::string, fs::path> files;
    std::set<std::string> own_output;
  };

  static std::vector<fs::path> folders_for(const fs::path& own) {
    std::vector<fs::path> folders = {own};
    for (fs::path above = own; above.has_relative_path(); above = above.parent_path()) {
      const std::string name = lower_case(above.filename());
      if (name != "images" && name != "jpegimages") continue;
      const fs::path below = own == above ? "" : own.lexically_relative(above);
      for (const char* labels : {"labels", "Labels"})
        folders.push_back(above.parent_path() / labels / below);
    }
    return folders;
  }

  const Contents& contents_of(const fs::path& folder) {
    const auto [entry, is_new] = contents_.try_emplace(folder);
    if (!is_new || !is_folder(folder / ".")) return entry->second;
    entry->second.own_output = own_outputs(folder);
    for (const fs::path& path : visible_entries(folder.empty() ? "." : folder)) {
      if (path.extension() != ".txt") continue;
      entry->second.files[path.filename()] = folder / path.filename();
      entry->second.files.emplace(percent_decoded(path.filename().string()),
                                  folder / path.filename());
    }
    return entry->second;
  }

  std::map<fs::path, Contents> contents_;
};

void read_yolo_file(const FileList& files, std::size_t keypoint_numbers,
                    AnnotatedImage& image) try {
  parse_yolo_rows(files.text_of(image.labels), keypoint_numbers, image);
} catch (const Error& error) {
  image.failure = error.what();
}

std::vector<fs::path> yolo_configs(const FileList& files) {
  std::vector<fs::path> found = files.with_extension(".yaml");
  std::ranges::copy(files.with_extension(".yml"), std::back_inserter(found));
  if (files.given_file().empty()) std::erase_if(found, std::not_fn(is_yolo_config));
  const auto usual = std::ranges::find(found, files.root() / "data.yaml");
  return usual == found.end() ? found : std::vector{*usual};
}

/// Builds the config of a dataset without a YAML file, in which other files may name the classes
/// and list the splits.
YoloConfig infer_yolo_config(const FileList& files, Listing& listing) {
  YoloConfig config{.root = files.root()};
  for (const fs::path& file : files.others()) {
    const std::string name = lower_case(file.filename());
    if (!name.ends_with(".names") && !name.ends_with(".labels") && name != "classes.txt" &&
        name != "labels.txt")
      continue;
    const std::vector<std::string> names = lines_of(files.text_of(file));
    if (config.has_names && names != config.classes) {
      fail("{} and {} name different classes", config.files[0], file.string());
    }
    config = {names, !names.empty(), 0, {}, config.files, config.root};
    config.files.push_back(file);
  }
  for (const auto& [image, part] : read_part_lists(files, usual_lists(files), listing)) {
    config.images[part].push_back(image);
  }
  return config;
}

/// Takes the images from the folder if the config lists none, and adds any split that the folder
/// has but the config leaves out.
void complete_yolo_images(const FileList& files, YoloConfig& config, YoloLabelFinder& finder) {
  const bool lists_none = config.images.empty();
  // A split that repeats the images of an earlier one, as in `val: images`, does not really exist.
  for (const Part part : {Part::Test, Part::Validation}) {
    const auto repeats = [&](const auto& entry) {
      return entry.first < part && entry.second == config.images.at(part);
    };
    if (config.images.contains(part) && std::ranges::any_of(config.images, repeats))
      config.images.erase(part);
  }
  if (!lists_none && config.images.size() == 3) return;
  const std::map<Part, std::vector<fs::path>> listed = config.images;
  std::set<fs::path> taken;
  for (const auto& [part, images] : listed) {
    for (const fs::path& image : images) taken.insert(image.lexically_normal());
  }
  const FileList own(config.root, "");
  const FileList& all = config.root == files.root() ? files : own;
  for (const fs::path& image : all.images()) {
    const Part part = all.part_of(image).value_or(Part::Train);
    if (lists_none || (part != Part::Train && !listed.contains(part) &&
                       !taken.contains(image.lexically_normal()))) {
      config.images[part].push_back(image);
    }
  }
  if (!lists_none) return;
  // Images in a folder without any label file, such as one of masks or samples, are not
  // backgrounds.
  std::set<fs::path> labelled;
  for (const fs::path& image : all.images()) {
    if (!finder.labels_of(image).empty()) labelled.insert(image.parent_path());
  }
  for (auto& [part, images] : config.images) {
    std::erase_if(images, [&](const fs::path& image) {
      const bool is_under_images =
          std::ranges::count(image.lexically_relative(all.root()), fs::path("images")) > 0;
      return !labelled.contains(image.parent_path()) && !is_under_images;
    });
  }
}

void refuse_undeclared_keypoints(const Annotations& all) {
  std::int64_t polygons = 0;
  std::int64_t doubtful = 0;
  for (const AnnotatedImage& image : all.images) {
    for (const AnnotatedObject& object : image.objects) {
      if (object.outline.empty()) continue;
      ++polygons;
      doubtful += looks_like_keypoints(object.outline.polygons[0]) ? 1 : 0;
    }
  }
  if (polygons >= 8 && 10 * doubtful >= 9 * polygons) {
    fail(
        "the label rows look like boxes with keypoints, and not like polygons. Give their "
        "kpt_shape in a data.yaml");
  }
}

fs::path find_yolo_file(const FileList& files, const OpenOptions& /*options*/) {
  if (const std::vector<fs::path> configs = yolo_configs(files); !configs.empty())
    return configs[0];
  if (!files.given_file().empty() || files.with_extension(".txt").empty()) return {};
  constexpr int kMostTried = 100;
  int failures = 0;
  YoloLabelFinder finder;
  for (const fs::path& path : files.images()) {
    AnnotatedImage image{.labels = finder.labels_of(path)};
    if (image.labels.empty()) continue;
    read_yolo_file(files, 0, image);
    // Under labels/, even a file that cannot be parsed shows the layout. Reading reports its fault
    // later.
    const bool is_apart = image.labels.parent_path() != path.parent_path();
    if (!image.objects.empty() || (is_apart && !image.failure.empty())) return image.labels;
    if (!image.failure.empty() && ++failures == kMostTried) break;
  }
  return {};
}

Listing list_yolo(const FileList& files, const OpenOptions& options) {
  Annotations all{.in_fractions = true};
  const std::vector<fs::path> configs = yolo_configs(files);
  if (configs.size() > 1) {
    fail("{} and {} both describe a data set; give one of them as --data", configs[0].string(),
         configs[1].string());
  }
  YoloConfig config =
      configs.empty() ? infer_yolo_config(files, all.listing) : read_yolo_config(files, configs[0]);
  YoloLabelFinder finder;
  complete_yolo_images(files, config, finder);
  std::ranges::copy(config.files, std::back_inserter(all.listing.label_files));
  all.classes = config.classes;
  all.has_names = config.has_names;

  finder = {};
  std::set<fs::path> claimed;
  for (const auto& [part, images] : config.images) {
    for (const fs::path& path : images) {
      AnnotatedImage& image =
          all.images.emplace_back(AnnotatedImage{path, finder.labels_of(path), {}, part});
      if (!image.labels.empty()) read_yolo_file(files, config.keypoint_numbers, image);
      claimed.insert(image.labels);
      for (AnnotatedObject& object : image.objects) {
        std::int64_t& label = object.box.label;
        while (config.classes.empty() && label >= std::ssize(all.classes) &&
               label < kMaxObjectClasses) {
          all.classes.push_back(std::to_string(all.classes.size()));
        }
        if (label >= std::ssize(all.classes)) label = -1;
      }
    }
  }
  refuse_undeclared_keypoints(all);
  for (const fs::path& file : finder.files_seen()) {
    if (claimed.contains(file)) continue;
    AnnotatedImage lone{.labels = file};
    read_yolo_file(files, config.keypoint_numbers, lone);
    // A file without rows is some other text, and one that has an image belongs to an image that no
    // split lists.
    if (!lone.objects.empty() &&
        files.find_image(fs::path(file).replace_extension(), file, /*by_stem=*/true).empty()) {
      all.images.push_back(lone);
    }
  }
  return list_objects(std::move(all), files, options);
}

}  // namespace

Reader yolo_reader() {
  return {"yolo", {TargetKind::Boxes, TargetKind::Mask}, find_yolo_file, list_yolo};
}

}  // namespace linnet::data
