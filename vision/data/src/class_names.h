#pragma once

#include "vision/data/src/listing.h"

// Gives the classes of a dataset the names that a user or a model has for them.
namespace linnet::data {

/// Throws unless `options.labels` can name the classes of `source`, as they were read without them.
void check_labels(const Source& source, const OpenOptions& options);

/// Renames class N to `names[N]`, if the source's classes are only numbers and `names` has none of
/// those numbers. Returns a sentence that says so, or an empty string if it changed nothing.
std::string name_numbered_classes(Source& source, const std::vector<std::string>& names);

}  // namespace linnet::data
