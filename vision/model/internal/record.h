#pragma once

#include <string>
#include <vector>

#include "vision/model/internal/json_file.h"
#include "vision/model/internal/model_file.h"

// The JSON in the metadata of a model, checkpoint or graph. docs/formats.md specifies it.
namespace linnet {

/// A checkpoint's whole split is a tensor, since a header has a limit.
inline constexpr const char* kSplitTensor = "split";

Json record_of(std::string_view kind, const ModelInfo& info, const std::string& split);
std::string dump(const Json& json);

/// Parses and upgrades a record. It refuses a later version, and an unknown kind.
Json parse_record(const std::string& text);
/// Gives a record of an earlier version the fields that it lacks, with what that version did.
void upgrade(Json& record);
/// From a record of any kind, and all the tensors of its file.
ModelFile model_in(const Json& record, const nn::TensorMap& tensors);

/// A folder's name need not be UTF-8, as JSON text must. Such a name is kept as a list of bytes.
Json encode_names(const std::vector<std::string>& names);
std::vector<std::string> decode_names(const Json& list);
Json encode_targets(const data::TargetFormat& format);

}  // namespace linnet
