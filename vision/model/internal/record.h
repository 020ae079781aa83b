#pragma once

#include <string>
#include <vector>

#include "vision/model/internal/json_file.h"
#include "vision/model/internal/model_file.h"

// The JSON in the metadata of a model, checkpoint or graph. docs/formats.md specifies it.
namespace linnet {

/// The name of the tensor that holds a checkpoint's whole split record, which may be too large for
/// a safetensors header.
inline constexpr const char* kSplitTensor = "split";

Json record_of(std::string_view kind, const ModelInfo& info, const std::string& split);
std::string dump(const Json& json);

/// Parses a record and upgrades it to the current version. A later version or an unknown kind is an
/// Error.
Json parse_record(const std::string& text);
/// Adds to a record of an earlier version the fields that it lacks, with the values that reproduce
/// that version's behaviour.
void upgrade(Json& record);
/// Returns the model that a record of any kind describes, given all the tensors of its file.
ModelFile model_in(const Json& record, const nn::TensorMap& tensors);

/// Encodes names as a JSON list. JSON text must be UTF-8, so a name that is not, as a folder's may
/// be, is kept as a list of bytes.
Json encode_names(const std::vector<std::string>& names);
std::vector<std::string> decode_names(const Json& list);
Json encode_targets(const data::TargetFormat& format);

}  // namespace linnet
