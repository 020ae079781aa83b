#pragma once

#include <linnet/dataset.h>
#include <linnet/module.h>

#include <string>

// Short texts by which a resume, or another rank, recognises the same weights and data.
namespace linnet::training {

std::string fingerprint(const nn::TensorMap& tensors);
/// Of the labels and names. Only the last part of each name counts, so that the folder may move.
std::string fingerprint(const data::Dataset& dataset);

std::string describe(const data::Preprocessing& preprocessing);

}  // namespace linnet::training
