// From the path that a user gives for weights to the file that it means.
#include <linnet/models.h>

#include <algorithm>

#include "core/internal/check.h"
#include "nn/internal/model_traits.h"
#include "vision/train/internal/output_folder.h"
#include "vision/train/internal/pretrained.h"

namespace linnet {
namespace {

using training::kBestFile;
using training::kCheckpointFile;
using training::kModelFile;

std::filesystem::path weights_in_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const std::string_view name : {kBestFile, kModelFile}) {
    if (std::filesystem::exists(folder / name, ignored)) return folder / name;
  }
  if (std::filesystem::exists(folder / kCheckpointFile, ignored)) {
    fail("the run in {} has not written its models yet: resume it, or give {} for its latest state",
         folder.string(), (folder / kCheckpointFile).string());
  }
  fail("the folder {} has no {} or {}: give a run's folder, or a safetensors file", folder.string(),
       kBestFile, kModelFile);
}

[[noreturn]] void fail_as_missing(const std::filesystem::path& path) {
  // timm names weights ARCHITECTURE.TAG, where the tag says how they were trained.
  const std::string name = path.string();
  const std::string architecture = name.substr(0, name.find('.'));
  const std::string tag = name.substr(architecture.size());
  if (std::ranges::count(nn::model_names(), architecture) == 0) {
    fail(
        "{} does not exist. Weights are a safetensors file, a run's folder, or "
        "a hub name such as timm/resnet18.a1_in1k that could not be a path",
        name);
  }
  const bool has_tag = tag.find('_') != std::string::npos;
  const std::string own_name(nn::model_traits(architecture).hub_name);
  const std::string hub_name = !own_name.empty() ? own_name
                               : has_tag         ? "timm/" + name
                                                 : fmt::format("timm/{}.TAG", architecture);
  fail(
      "{} does not exist. For published weights, give their whole hub name, as in "
      "--weights {}. To train that architecture from scratch, give --model {}",
      name, hub_name, architecture);
}

}  // namespace

std::filesystem::path find_weights(const std::filesystem::path& path) {
  std::error_code ignored;
  const std::filesystem::file_type type = std::filesystem::status(path, ignored).type();
  if (type == std::filesystem::file_type::not_found) fail_as_missing(path);
  return type == std::filesystem::file_type::directory ? weights_in_folder(path) : path;
}

}  // namespace linnet
