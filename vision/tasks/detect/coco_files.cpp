// Predicted boxes as COCO's two kinds of JSON file.
#include <fmt/format.h>
#include <linnet/error.h>

#include <algorithm>
#include <map>
#include <set>

#include "vision/model/internal/json_file.h"
#include "vision/tasks/detect/present.h"

namespace linnet::detect {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kMaxAnnotationBytes = std::int64_t{1} << 30;

/// The ids of the images and categories in a user's COCO file. They may be numbers or text.
class CocoIds {
 public:
  explicit CocoIds(const fs::path& file) : name_(data::printable(file.string())) {
    // Each entry is dropped once it is read, so memory does not follow the annotations.
    std::string list;
    const auto visit = [&](int depth, Json::parse_event_t event, Json& value) {
      if (depth == 1 && event == Json::parse_event_t::key) list = value.get<std::string>();
      if (depth != 2 || event != Json::parse_event_t::object_end) return depth <= 3;
      note(list, value);
      return false;
    };
    try {
      const Json rest = Json::parse(data::read_text(file, {}, kMaxAnnotationBytes), visit);
      if (!rest.is_object() || images_.empty()) throw Error("it lists no images");
    } catch (const std::exception& error) {
      throw Error(fmt::format("cannot read {} as a COCO file: {}", name_, error.what()));
    }
  }

  /// Returns the id of the entry whose file name is the longest suffix of the image's path. A file
  /// from another machine may name more folders than the path has, and then the longest shared
  /// suffix decides.
  Json image_id(const fs::path& path) const {
    const fs::path full = full_path(path);
    std::vector<std::string> endings;
    for (auto part = full.end(); --part != full.begin();) {
      endings.push_back(endings.empty() ? part->string() : part->string() + "/" + endings.back());
    }
    std::ranges::reverse(endings);
    for (const auto* entries : {&images_, &image_endings_}) {
      for (const std::string& ending : endings) {
        const auto found = entries->find(ending);
        if (found == entries->end()) continue;
        if (!found->second.is_null()) return found->second;
        throw Error(fmt::format("{} lists several images that may be {}", name_,
                                data::printable(path.string())));
      }
    }
    throw Error(fmt::format("{} does not list {}", name_, data::printable(path.string())));
  }

  /// Returns the category id of each class. A class that the file lacks gets an id that the file
  /// does not use.
  std::vector<Json> category_ids(const std::vector<std::string>& classes) const {
    std::map<std::string, Json> by_name;
    for (const auto& [name, id] : categories_) {
      // Roboflow lists the whole dataset as a category, which may share its name with a real class.
      if (!by_name.contains(name) || used_categories_.contains(id)) by_name[name] = id;
    }
    std::set<Json> taken = used_categories_;
    for (const auto& category : categories_) taken.insert(category.second);
    std::vector<Json> ids;
    ids.reserve(classes.size());
    std::int64_t spare = 0;
    bool knows_any = false;
    for (const std::string& name : classes) {
      const auto found = by_name.find(name);
      knows_any = knows_any || found != by_name.end();
      while (found == by_name.end() && taken.contains(++spare)) {
      }
      ids.push_back(found != by_name.end() ? found->second : Json(spare));
    }
    if (!knows_any) throw Error(name_ + " has none of the model's classes. --labels renames them");
    return ids;
  }

 private:
  void note(const std::string& list, const Json& entry) {
    if (list == "annotations" && entry.contains("category_id")) {
      used_categories_.insert(entry["category_id"]);
    }
    if (list == "categories")
      categories_.emplace_back(entry.at("name").get<std::string>(), entry.at("id"));
    if (list != "images") return;
    std::string name = entry.at("file_name").get<std::string>();
    std::ranges::replace(name, '\\', '/');
    name = fs::path(name).lexically_normal().relative_path().generic_string();
    const auto add = [&](std::map<std::string, Json>& entries, const std::string& key) {
      const auto [known, is_new] = entries.emplace(key, entry.at("id"));
      if (!is_new) known->second = nullptr;
    };
    add(images_, name);
    constexpr int kMostFolders = 8;
    std::size_t slash = name.size();
    for (int i = 0; i < kMostFolders && slash > 0 && slash != name.npos; ++i) {
      slash = name.rfind('/', slash - 1);
      if (slash != name.npos) add(image_endings_, name.substr(slash + 1));
    }
  }

  std::string name_;
  // These give the id for each file name, and for each of its suffixes. The id is null if several
  // entries fit.
  std::map<std::string, Json> images_;
  std::map<std::string, Json> image_endings_;
  std::vector<std::pair<std::string, Json>> categories_;
  std::set<Json> used_categories_;
};

class CocoFiles final : public PredictionWriter {
 public:
  CocoFiles(fs::path folder, const std::vector<std::string>& classes,
            const std::vector<InputImage>& images, const fs::path& annotations)
      : folder_(std::move(folder)) {
    std::vector<Json> ids;
    if (!annotations.empty()) {
      const CocoIds known(annotations);
      ids = known.category_ids(classes);
      std::map<Json, fs::path> owners;
      for (const InputImage& image : images) {
        if (image.is_repeat) continue;
        const Json& id = image_ids_[image.name] = known.image_id(image.path);
        if (const auto [owner, is_new] = owners.emplace(id, image.path); !is_new) {
          throw Error(fmt::format(
              "{} has only one entry for {} and {}", data::printable(annotations.string()),
              data::printable(owner->second.string()), data::printable(image.path.string())));
        }
      }
    }
    for (std::size_t label = 0; label < classes.size(); ++label) {
      categories_.push_back({{"id", ids.empty() ? Json(label + 1) : ids[label]},
                             {"name", data::to_utf8(classes[label])}});
    }
  }

  std::vector<fs::path> files(const std::vector<InputImage>& /*images*/) const override {
    return {folder_ / kDataSetName, folder_ / kResultsName};
  }

  void add(const InputImage& image, const data::Image& pixels, const Prediction& prediction,
           data::OutputFiles& /*output*/) override {
    const Size2d size = pixels.size();
    const Json id = image_ids_.empty() ? Json(images_.size() + 1) : image_ids_.at(image.name);
    images_.push_back({{"id", id},
                       {"file_name", data::to_utf8(image.name.generic_string())},
                       {"width", size.width},
                       {"height", size.height}});
    for (const data::BoundingBox& box : prediction.boxes) {
      const double width = box.right - box.left, height = box.bottom - box.top;
      const Json annotation = {{"id", ++box_count_},
                               {"image_id", id},
                               {"category_id", categories_[box.label]["id"]},
                               {"bbox", {box.left, box.top, width, height}},
                               {"area", width * height},
                               {"iscrowd", 0},
                               {"score", box.score}};
      annotations_ += (box_count_ > 1 ? "," : "") + annotation.dump();
    }
  }

  std::string finish(data::OutputFiles& output) override {
    output.write(folder_ / kDataSetName,
                 fmt::format(R"({{"info":{{"description":"Model-labelled, by linnet predict"}},)"
                             R"("images":{},"annotations":[{}],"categories":{}}})"
                             "\n",
                             images_.dump(), annotations_, categories_.dump()));
    output.write(folder_ / kResultsName, "[" + annotations_ + "]\n");
    if (!image_ids_.empty()) return {};
    return fmt::format(
        "{} has the ids of {}. To score it against another COCO file, give that as --annotations",
        kResultsName, kDataSetName);
  }

 private:
  static constexpr std::string_view kDataSetName = "predictions.json";
  static constexpr std::string_view kResultsName = "results.json";

  fs::path folder_;
  // The id of each image by its name. If it is empty, images count from 1.
  std::map<fs::path, Json> image_ids_;
  Json images_ = Json::array();
  Json categories_ = Json::array();
  std::string annotations_;  // JSON text, which takes far less memory than JSON objects do.
  std::int64_t box_count_ = 0;
};

}  // namespace

std::unique_ptr<PredictionWriter> coco_files(const fs::path& folder,
                                             const std::vector<std::string>& classes,
                                             const std::vector<InputImage>& images,
                                             const fs::path& annotations) {
  return std::make_unique<CocoFiles>(folder, classes, images, annotations);
}

}  // namespace linnet::detect
