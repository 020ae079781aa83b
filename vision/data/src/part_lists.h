#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "vision/data/src/file_list.h"
#include "vision/data/src/listing.h"

namespace linnet::data {

/// Returns the split of each image that text files such as train.txt and val.txt list, one name on
/// a line. It chooses the lists among `candidates`, folder by folder, and adds them to the
/// listing's label files. The result is empty if none of them names an image.
std::map<std::filesystem::path, Part> read_part_lists(
    const FileList& files, const std::vector<std::filesystem::path>& candidates, Listing& listing);

/// Returns the text files directly in folders that have one of these lower-case names.
std::vector<std::filesystem::path> text_files_in(const FileList& files,
                                                 const std::vector<std::string>& folder_names);

/// Returns the text files in the places where datasets other than Pascal VOC list their splits.
std::vector<std::filesystem::path> usual_lists(const FileList& files);

}  // namespace linnet::data
