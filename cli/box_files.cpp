#include "box_files.h"

#include <fmt/format.h>
#include <linnet/error.h>

#include <fstream>

#include "terminal.h"

namespace linnet::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kYamlHeading = "# Written by linnet predict";

void write_text(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << text).flush()) throw Error("cannot write " + printable(path.string()));
}

}  // namespace

BoxFiles::BoxFiles(fs::path folder, const std::string& format,
                   const std::vector<std::string>& classes)
    : folder_(std::move(folder)) {
  if (format == "coco") {
    coco_ = {{"info", {{"description", "Model-labelled, by linnet predict"}}},
             {"images", Json::array()},
             {"annotations", Json::array()},
             {"categories", Json::array()}};
    for (const std::string& name : classes) {
      coco_["categories"].push_back(
          {{"id", coco_["categories"].size() + 1}, {"name", data::to_utf8(name)}});
    }
    return;
  }
  std::string heading;
  std::getline(std::ifstream(folder_ / "data.yaml"), heading);
  for (const char* name : {"labels", "data.yaml", "classes.txt"}) {
    if (heading == kYamlHeading || !fs::exists(folder_ / name)) continue;
    throw Error(fmt::format("{} is not from predict, and would be lost; choose another --out",
                            printable((folder_ / name).string())));
  }
  std::string yaml = fmt::format("{}\nnames:\n", kYamlHeading);
  std::string lines;
  for (std::size_t label = 0; label < classes.size(); ++label) {
    yaml += fmt::format("  {}: {}\n", label, Json(data::to_utf8(classes[label])).dump());
    lines += printable(classes[label]) + '\n';
  }
  write_text(folder_ / "data.yaml", yaml);
  write_text(folder_ / "classes.txt", lines);
}

void BoxFiles::add(const fs::path& name, const std::string& stem, Size2d size,
                   const std::vector<data::BoundingBox>& boxes) {
  if (coco_.is_null()) {
    const auto width = static_cast<double>(size.width), height = static_cast<double>(size.height);
    std::string lines;
    for (const data::BoundingBox& box : boxes) {
      lines += fmt::format("{} {:.6f} {:.6f} {:.6f} {:.6f}\n", box.label,
                           (box.left + box.right) / 2 / width, (box.top + box.bottom) / 2 / height,
                           (box.right - box.left) / width, (box.bottom - box.top) / height);
    }
    return write_text(folder_ / "labels" / (stem + ".txt"), lines);
  }
  const std::size_t id = coco_["images"].size() + 1;
  coco_["images"].push_back({{"id", id},
                             {"file_name", data::to_utf8(name.generic_string())},
                             {"width", size.width},
                             {"height", size.height}});
  for (const data::BoundingBox& box : boxes) {
    const double width = box.right - box.left, height = box.bottom - box.top;
    coco_["annotations"].push_back({{"id", coco_["annotations"].size() + 1},
                                    {"image_id", id},
                                    {"category_id", box.label + 1},
                                    {"bbox", {box.left, box.top, width, height}},
                                    {"area", width * height},
                                    {"iscrowd", 0},
                                    {"score", box.score}});
  }
}

void BoxFiles::finish() {
  if (!coco_.is_null()) write_text(folder_ / "predictions.json", coco_.dump() + '\n');
}

}  // namespace linnet::cli
