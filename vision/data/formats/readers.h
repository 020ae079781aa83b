#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <string_view>
#include <vector>

#include "vision/data/src/file_list.h"
#include "vision/data/src/listing.h"

// An Error thrown here gives only the cause. The caller adds the context, such as a file name.
namespace linnet::data {

/// Reads one layout of dataset. To add a layout, define its Reader in a file of its own, and add
/// that to the list in readers.cpp.
struct Reader {
  std::string_view name;          ///< The layout's name, as --layout takes it.
  std::vector<TargetKind> kinds;  ///< The targets that it can give, the usual one first.
  /// Returns a file or folder that shows the data to be in this layout, or an empty path. It throws
  /// an Error to say why data that looks much like this layout is not taken for it.
  std::filesystem::path (*find_evidence)(const FileList& files, const OpenOptions& options);
  /// Lists the images of all splits, with their targets.
  Listing (*read)(const FileList& files, const OpenOptions& options);
};

Reader class_folder_reader();
Reader idx_reader();
Reader table_reader();
Reader mask_folder_reader();
Reader voc_mask_reader();
Reader cityscapes_reader();
Reader yolo_reader();
Reader coco_reader();
Reader voc_reader();
Reader labelme_reader();
Reader cvat_reader();

/// Returns the reader that `options.targets.layout` names, or else the only one that finds
/// evidence. If none does, or several do, the Error says what was found and which flag settles it.
const Reader& choose_reader(const FileList& files, const OpenOptions& options);

}  // namespace linnet::data
