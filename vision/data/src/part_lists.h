#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "vision/data/src/file_list.h"
#include "vision/data/src/listing.h"

namespace linnet::data {

/// The part of each image that text files such as train.txt and val.txt list, one name a line. It
/// takes the lists among `candidates`, each folder's by themselves, and notes them in the
/// listing. Empty if none of them names an image.
std::map<std::filesystem::path, Part> read_part_lists(
    const FileList& files, const std::vector<std::filesystem::path>& candidates, Listing& listing);

/// The text files directly in folders that have one of these lower-case names.
std::vector<std::filesystem::path> text_files_in(const FileList& files,
                                                 const std::vector<std::string>& folder_names);

/// The text files in the places where data sets other than Pascal VOC keep their lists.
std::vector<std::filesystem::path> usual_lists(const FileList& files);

}  // namespace linnet::data
