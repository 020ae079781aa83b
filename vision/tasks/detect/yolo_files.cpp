// Predicted boxes as a YOLO dataset.
#include <fmt/format.h>
#include <linnet/error.h>

#include <fstream>
#include <map>
#include <sstream>

#include "vision/model/internal/json_file.h"
#include "vision/tasks/detect/present.h"

namespace linnet::detect {
namespace {

namespace fs = std::filesystem;

class YoloFiles final : public PredictionWriter {
 public:
  YoloFiles(fs::path folder, std::vector<std::string> classes)
      : folder_(std::move(folder)), classes_(std::move(classes)) {}

  /// Returns the image's path within the output's images/ if it already lies there, and otherwise
  /// an empty path.
  fs::path place_of(const InputImage& image) const {
    const fs::path within = full_path(image.path).lexically_relative(full_path(folder_ / "images"));
    return within.empty() || *within.begin() == ".." ? fs::path() : within;
  }

  std::vector<fs::path> files(const std::vector<InputImage>& images) const override {
    std::vector<fs::path> all = {folder_ / "data.yaml", folder_ / "classes.txt"};
    std::map<fs::path, fs::path> owners;
    for (const InputImage& image : images) {
      if (image.is_repeat) continue;
      if (place_of(image).empty()) all.push_back(folder_ / image_file(image));
      all.push_back(folder_ / label_file(image));
      if (const auto [owner, is_new] = owners.emplace(all.back(), image.path); !is_new) {
        throw Error(fmt::format("{} and {} would share the label file {}. Choose another --out",
                                data::printable(owner->second.string()),
                                data::printable(image.path.string()),
                                data::printable(all.back().string())));
      }
    }
    return all;
  }

  void add(const InputImage& image, const data::Image& pixels, const Prediction& prediction,
           data::OutputFiles& output) override {
    const Size2d size = pixels.size();
    const auto width = static_cast<double>(size.width), height = static_cast<double>(size.height);
    std::string lines;
    for (const data::BoundingBox& box : prediction.boxes) {
      lines += fmt::format("{} {:.6f} {:.6f} {:.6f} {:.6f}\n", box.label,
                           (box.left + box.right) / 2 / width, (box.top + box.bottom) / 2 / height,
                           (box.right - box.left) / width, (box.bottom - box.top) / height);
    }
    // The labels come first, since an image without them would pass for background.
    output.write(folder_ / label_file(image), lines);
    if (!place_of(image).empty()) return;
    std::ostringstream bytes;
    if (!(bytes << std::ifstream(image.path, std::ios::binary).rdbuf())) {
      throw Error("cannot copy " + data::printable(image.path.string()));
    }
    output.write(folder_ / image_file(image), bytes.view());
  }

  std::string finish(data::OutputFiles& output) override {
    std::string yaml = "# Model-labelled, by linnet predict\ntrain: images\nval: images\nnames:\n";
    std::string lines;
    for (std::size_t label = 0; label < classes_.size(); ++label) {
      yaml += fmt::format("  {}: {}\n", label, Json(data::to_utf8(classes_[label])).dump());
      lines += data::printable(classes_[label]) + '\n';
    }
    output.write(folder_ / "data.yaml", yaml);
    output.write(folder_ / "classes.txt", lines);
    return {};
  }

 private:
  fs::path image_file(const InputImage& image) const {
    const fs::path place = place_of(image);
    return "images" / (place.empty() ? fs::path(image.stem) += image.path.extension() : place);
  }

  /// Returns the path of an image's label file. Ultralytics puts "labels" in place of the last
  /// folder called "images" in the image's path.
  fs::path label_file(const InputImage& image) const {
    constexpr std::string_view kImages = "/images/";
    std::string path = "/" + image_file(image).replace_extension(".txt").generic_string();
    return path.replace(path.rfind(kImages), kImages.size(), "/labels/").substr(1);
  }

  fs::path folder_;
  std::vector<std::string> classes_;
};

}  // namespace

std::unique_ptr<PredictionWriter> yolo_files(const fs::path& folder,
                                             const std::vector<std::string>& classes,
                                             std::vector<InputImage>& images) {
  auto files = std::make_unique<YoloFiles>(folder, classes);
  // A further folder called "images" in a name would put labels or drawings among the images.
  for (InputImage& image : images) {
    const fs::path place = files->place_of(image);
    fs::path name;
    for (const fs::path& part : (place.empty() ? image.name : place).parent_path()) {
      if (part != "images") name /= part;
    }
    image.name = name / image.name.filename();
  }
  return files;
}

}  // namespace linnet::detect
