#include "vision/train/distributed/shared_run.h"

#include <cerrno>
#include <cstdio>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>
#include <system_error>

#include "core/internal/check.h"

namespace linnet::training {
namespace {

std::string bytes_of_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  if (!(bytes << std::ifstream(path, std::ios::binary).rdbuf())) {
    fail("Trainer: cannot read {}", path.string());
  }
  return std::move(bytes).str();
}

/// Goes through a file with no name, which not even a kill leaves behind.
Checkpoint parse_checkpoint(const std::string& bytes) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  if (!file || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) != bytes.size() ||
      std::fflush(file.get()) != 0) {
    fail("Trainer: cannot keep a temporary copy of the checkpoint: {}",
         std::generic_category().message(errno));
  }
  return Checkpoint::load(fmt::format("/dev/fd/{}", fileno(file.get())));
}

}  // namespace

std::optional<Checkpoint> read_shared_checkpoint(const distributed::ProcessGroup& group,
                                                 const std::filesystem::path& path_on_rank_0) {
  constexpr std::string_view kStep = "reading the checkpoint";
  std::optional<Checkpoint> checkpoint;
  std::string bytes;
  group.together(kStep, [&] {
    if (group.rank() != 0 || path_on_rank_0.empty()) return;
    checkpoint = Checkpoint::load(path_on_rank_0);
    if (!group.alone()) bytes = bytes_of_file(path_on_rank_0);
  });
  bytes = group.broadcast(kStep, std::move(bytes));
  group.together(kStep, [&] {
    if (group.rank() != 0 && !bytes.empty()) checkpoint = parse_checkpoint(bytes);
  });
  return checkpoint;
}

std::vector<data::Skipped> gather_skipped(const distributed::ProcessGroup& group,
                                          const std::vector<data::Skipped>& mine) {
  if (group.alone()) return mine;
  std::vector<std::string> own_texts;  // name, cause, name, cause, ...
  for (const auto& [name, cause] : mine) own_texts.insert(own_texts.end(), {name, cause});
  std::vector<data::Skipped> all;
  std::set<std::string> seen;
  for (const auto& texts : group.gather_texts("listing skipped images", own_texts)) {
    for (std::size_t i = 0; i < texts.size(); i += 2) {
      if (seen.insert(texts[i]).second) all.push_back({texts[i], texts[i + 1]});
    }
  }
  return all;
}

}  // namespace linnet::training
