#pragma once

#include <linnet/dataset.h>
#include <linnet/module.h>

#include <string>

// Short texts by which a resume, or another rank, recognises the same weights and data.
namespace linnet::training {

std::string fingerprint(const nn::TensorMap& tensors);
/// Of the labels and names. Only the last part of each name counts, so that the folder may move.
std::string fingerprint(const data::Dataset& dataset);

/// A digest of the mask of each training image, and then of each validation image. Empty unless the
/// masks come from files.
std::vector<std::int64_t> mask_digests(const data::Splits& splits);
/// A phrase that names the images whose masks differ from those digests, or an empty one.
std::string edited_masks(const data::Splits& splits, const std::vector<std::int64_t>& digests);

std::string describe(const data::Preprocessing& preprocessing);

}  // namespace linnet::training
