#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/src/catalogue.h"

namespace linnet::data {

/// The length and checksum of some bytes.
std::uint64_t digest_of(std::span<const std::uint8_t> bytes);

/// Puts a share of each class on the validation side and the rest on the training side, leaving
/// unused images as they are. The choice depends on the seed and the keys, not on their order.
void hold_out(const Dataset& dataset, const std::function<std::string(std::int64_t)>& key,
              const OpenOptions& options, std::vector<Side>& sides);

/// Identifies each used image by digests of its content and of its key.
std::string record_split(const Catalogue& catalogue, const std::vector<Side>& sides);

/// The recorded side of each image; one that is new or has changed is unused.
std::vector<Side> replay_split(const Catalogue& catalogue, std::string_view record);

/// The images that it is fair to score a model on, if it was trained with this split.
std::vector<Side> sides_to_score(const Catalogue& catalogue, std::string_view record);

}  // namespace linnet::data
