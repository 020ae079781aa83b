#pragma once

#include <linnet/dataset.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

// How the names of folders, files and cells tell the training, validation and test sets apart.
namespace linnet::data {

/// Returns the words of a name in lower case: "seg_trainSet2017" gives seg, train, set and 2017.
std::vector<std::string> words_of(const std::string& name);

/// Returns the split that a name such as "Training" or "val2017" stands for, if any.
std::optional<Part> part_named(const std::string& name);
/// Returns whether a name is a split's and says nothing more, as "Valid" does and "val_masks" does
/// not.
bool is_plain_part_name(const std::string& name);

/// Returns the best-named folder for each split that has one.
std::map<Part, std::filesystem::path> folders_by_part(
    const std::vector<std::filesystem::path>& folders);

}  // namespace linnet::data
