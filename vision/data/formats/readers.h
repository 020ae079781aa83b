#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <string_view>
#include <vector>

#include "vision/data/src/file_list.h"
#include "vision/data/src/listing.h"

// An Error from these gives only the cause, and the caller adds its own name.
namespace linnet::data {

/// Reads one layout of data set. To add a layout, define one in a file of its own, and add it to
/// the list in readers.cpp.
struct Reader {
  std::string_view name;          ///< As --layout takes it.
  std::vector<TargetKind> kinds;  ///< The targets that it can give, the usual one first.
  /// A file or folder that shows the data to be in this layout, or an empty path. An Error says why
  /// data that looks much like this layout is not taken for it.
  std::filesystem::path (*find_evidence)(const FileList& files, const OpenOptions& options);
  /// Lists the images of all parts, with their targets.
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

/// The reader that `options.targets.layout` names, or else the only one that finds evidence. If
/// none does, or several do, the Error says what was found and which flag settles it.
const Reader& choose_reader(const FileList& files, const OpenOptions& options);

}  // namespace linnet::data
