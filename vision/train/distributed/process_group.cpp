#include "vision/train/internal/distributed/process_group.h"

#include <algorithm>
#include <array>
#include <exception>

#include "core/internal/check.h"
#include "core/internal/threads.h"
#include "vision/train/distributed/launch.h"

namespace linnet::distributed {
namespace {

constexpr std::size_t kBroadcastPiece = std::size_t{1} << 26;

/// Opens every exchange. Its size is fixed, so it arrives whatever the other ranks are doing.
struct Envelope {
  std::array<char, 32> step = {};
  std::size_t size = 0;
  std::array<char, 32> start = {};  // A short message needs no second round.
};

/// Threads that spin on a shared core slow each other many times over.
void divide_cpus(const ProcessGroup& group) {
  const CpuAllowance mine = cpu_allowance();
  const std::vector<std::string> hosts = group.gather_bytes("starting", host_name());
  const std::vector<std::vector<int>> cores = group.gather_lists("starting", mine.cores);
  const std::vector<std::vector<CpuQuota>> quotas = group.gather_lists("starting", mine.quotas);
  std::vector<CpuAllowance> on_host;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (hosts[rank] == hosts[group.rank()]) on_host.push_back({cores[rank], quotas[rank]});
  }
  share_host(mine, on_host);
}

}  // namespace

ProcessGroup ProcessGroup::world() {
  static const ProcessGroup everyone = [] {
    const ProcessGroup group(connect_ranks());
    if (!group.alone()) divide_cpus(group);
    return group;
  }();
  return everyone;
}

std::vector<std::string> ProcessGroup::gather_bytes(std::string_view step, std::string mine) const {
  if (alone()) return {std::move(mine)};
  Envelope own{.size = mine.size()};
  step.copy(own.step.data(), own.step.size() - 1);
  mine.copy(own.start.data(), own.start.size());
  const std::string packed = transport_->all_gather(
      {reinterpret_cast<const char*>(&own), sizeof own}, std::vector(size(), sizeof own));
  std::vector<Envelope> envelopes(size());
  std::memcpy(envelopes.data(), packed.data(), packed.size());

  std::vector<std::size_t> sizes;
  for (const Envelope& envelope : envelopes) {
    if (envelope.step != envelopes[0].step) {
      fail_all(fmt::format("the ranks are out of step: rank 0 is at \"{}\", but rank {} at \"{}\"",
                           envelopes[0].step.data(), sizes.size(), envelope.step.data()));
    }
    sizes.push_back(envelope.size);
  }

  std::vector<std::string> messages;
  if (std::ranges::max(sizes) <= own.start.size()) {
    for (const Envelope& envelope : envelopes) {
      messages.emplace_back(envelope.start.data(), envelope.size);
    }
    return messages;
  }
  const std::string joined = transport_->all_gather(std::move(mine), sizes);
  std::size_t offset = 0;
  for (const std::size_t length : sizes) {
    messages.push_back(joined.substr(offset, length));
    offset += length;
  }
  return messages;
}

std::vector<std::vector<std::string>> ProcessGroup::gather_texts(
    std::string_view step, const std::vector<std::string>& mine) const {
  std::vector<std::size_t> own_lengths;
  std::string own_text;
  for (const std::string& text : mine) {
    own_lengths.push_back(text.size());
    own_text += text;
  }
  const std::vector<std::vector<std::size_t>> lengths = gather_lists(step, own_lengths);
  const std::vector<std::string> joined = gather_bytes(step, own_text);
  std::vector<std::vector<std::string>> texts(size());
  for (int rank = 0; rank < size(); ++rank) {
    std::size_t offset = 0;
    for (const std::size_t length : lengths[rank]) {
      texts[rank].push_back(joined[rank].substr(offset, length));
      offset += length;
    }
  }
  return texts;
}

bool ProcessGroup::any(std::string_view step, bool mine) const {
  return std::ranges::max(gather(step, int{mine})) != 0;
}

std::string ProcessGroup::broadcast(std::string_view step, std::string bytes) const {
  if (alone()) return bytes;
  bytes.resize(gather(step, bytes.size())[0]);
  for (std::size_t at = 0; at < bytes.size(); at += kBroadcastPiece) {
    const std::string piece = transport_->broadcast(bytes.substr(at, kBroadcastPiece));
    piece.copy(&bytes[at], piece.size());
  }
  return bytes;
}

void ProcessGroup::check_same(std::string_view step, const std::vector<Setting>& settings) const {
  std::vector<std::string> mine;
  mine.reserve(settings.size());
  for (const Setting& setting : settings) mine.push_back(setting.value);
  const std::vector<std::vector<std::string>> values = gather_texts(step, mine);
  for (int rank = 1; rank < size(); ++rank) {
    if (values[rank].size() != values[0].size()) {
      fail_all(fmt::format("{}: ranks 0 and {} run different releases of Linnet", step, rank));
    }
  }
  for (int rank = 1; rank < size(); ++rank) {
    std::vector<std::string> differences;
    for (std::size_t i = 0; i < settings.size(); ++i) {
      if (values[rank][i] == values[0][i]) continue;
      differences.push_back(
          fmt::format("{} is {}, not {}", settings[i].name, values[rank][i], values[0][i]));
    }
    if (!differences.empty()) {
      fail_all(fmt::format("{}: rank {} differs from rank 0: {}", step, rank,
                           fmt::join(differences, "; ")));
    }
  }
}

void ProcessGroup::together(std::string_view step, const std::function<void()>& work) const {
  if (alone()) return work();
  std::exception_ptr failure;
  std::string cause;
  try {
    work();
  } catch (const std::exception& error) {
    failure = std::current_exception();
    cause = error.what();
  }
  if (!any(step, failure != nullptr)) return;

  const auto causes = gather_texts(step, std::vector(failure ? 1 : 0, cause));
  if (failure && rank() == 0) std::rethrow_exception(failure);
  for (int rank = 0; rank < size(); ++rank) {
    if (!causes[rank].empty()) fail_all(fmt::format("rank {}: {}", rank, causes[rank][0]));
  }
}

}  // namespace linnet::distributed
