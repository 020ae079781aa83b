#pragma once

#include <linnet/dataset.h>
#include <linnet/module.h>

#include <cstdint>
#include <string>
#include <string_view>

// Short texts by which a resume, or another rank, recognises the same weights and data.
namespace linnet::training {

/// FNV-1a. Checkpoints store the result, so unlike std::hash it has to be the same everywhere.
class Fingerprint {
 public:
  void add(std::string_view bytes) {
    for (const unsigned char byte : bytes) value_ = (value_ ^ byte) * 0x100000001b3;
  }
  std::uint64_t value() const { return value_; }
  std::string text() const;

 private:
  std::uint64_t value_ = 0xcbf29ce484222325;
};

std::string fingerprint(const nn::TensorMap& tensors);
/// Of the labels and names. Only the last part of each name counts, so that the folder may move.
std::string fingerprint(const data::Dataset& dataset);

std::string describe(const data::Preprocessing& preprocessing);

}  // namespace linnet::training
