#pragma once

#include <linnet/checkpoint.h>

#include <filesystem>
#include <optional>
#include <vector>

#include "vision/train/internal/distributed/process_group.h"

// What the ranks of a Trainer's run tell each other, apart from the steps themselves.
namespace linnet::training {

/// Reads a checkpoint that only rank 0 can see, and gives it to all. An empty path gives none.
std::optional<Checkpoint> read_shared_checkpoint(const distributed::ProcessGroup& group,
                                                 const std::filesystem::path& path_on_rank_0);

/// The images that any rank skipped, each once.
std::vector<data::Skipped> gather_skipped(const distributed::ProcessGroup& group,
                                          const std::vector<data::Skipped>& mine);

}  // namespace linnet::training
