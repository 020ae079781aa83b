#include "vision/data/src/part_lists.h"

#include <algorithm>

#include "core/internal/check.h"
#include "vision/data/internal/text.h"
#include "vision/data/src/parts.h"
#include "vision/data/src/walk.h"

namespace linnet::data {
namespace {

namespace fs = std::filesystem;

/// Returns the image that a line of a list names, with or without its extension. Other words may
/// follow the name.
fs::path listed_image(const FileList& files, const std::string& line, const fs::path& list) {
  for (const std::string& name : {line, line.substr(0, line.find_first_of(" \t"))}) {
    for (const bool by_stem : {true, false}) {
      fs::path image = files.find_image(name, list, by_stem);
      if (!image.empty()) return image;
    }
  }
  return {};
}

}  // namespace

std::map<fs::path, Part> read_part_lists(const FileList& files,
                                         const std::vector<fs::path>& candidates,
                                         Listing& listing) {
  std::map<fs::path, std::vector<fs::path>> stems_by_folder;
  for (const fs::path& list : candidates) {
    // Pascal VOC has a list for each class too, such as cat_train.txt.
    if (part_named(list.stem())) {
      stems_by_folder[list.parent_path()].push_back(fs::path(list).replace_extension());
    }
  }
  std::map<fs::path, Part> parts;
  std::vector<Skipped> missing;
  for (const auto& [folder, stems] : stems_by_folder) {
    for (const auto& [part, stem] : folders_by_part(stems)) {
      const fs::path list = stem.string() + ".txt";
      listing.label_files.push_back(list);
      try {
        for (const std::string& line : lines_of(files.text_of(list))) {
          if (line.empty()) continue;
          const fs::path image = listed_image(files, line, list);
          // An image in two lists, such as trainval.txt and val.txt, goes to the later split.
          if (!image.empty()) parts[image] = std::max(parts[image], part);
          if (image.empty()) missing.push_back({line, "in " + list.string()});
        }
      } catch (const Error& error) {
        fail("{}: {}", list.string(), error.what());
      }
    }
  }
  if (!parts.empty()) leave_out(listing, "missing_image", "listed images do not exist", missing);
  return parts;
}

std::vector<fs::path> text_files_in(const FileList& files,
                                    const std::vector<std::string>& folder_names) {
  std::vector<fs::path> lists = files.with_extension(".txt");
  std::erase_if(lists, [&](const fs::path& list) {
    return std::ranges::count(folder_names, lower_case(list.parent_path().filename())) == 0;
  });
  return lists;
}

std::vector<fs::path> usual_lists(const FileList& files) {
  std::vector<fs::path> lists = text_files_in(files, {"splits", "split", "lists", "imagesets"});
  for (const fs::path& file : visible_entries(files.root())) {
    if (file.extension() == ".txt" && is_plain_part_name(file.stem())) lists.push_back(file);
  }
  return lists;
}

}  // namespace linnet::data
