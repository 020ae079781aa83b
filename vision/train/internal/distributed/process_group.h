#pragma once

#include <linnet/loader.h>

#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "vision/train/internal/distributed/transport.h"

namespace linnet::distributed {

/// Something that has to be the same on all ranks.
struct Setting {
  std::string_view name;
  std::string value;
};

/// The ranks that work together. Every call that takes a `step` is collective. The step names what
/// the caller is doing, so that ranks at different places in a program get an Error, not a hang.
class ProcessGroup {
 public:
  /// This process alone.
  ProcessGroup() = default;
  /// All ranks of the job. The first call joins them, and divides each host's CPUs among its ranks.
  static ProcessGroup world();

  int rank() const { return alone() ? 0 : transport_->rank(); }
  int size() const { return alone() ? 1 : transport_->size(); }
  bool alone() const { return transport_ == nullptr; }
  data::Shard shard() const { return {rank(), size()}; }
  Transport& transport() const { return *transport_; }

  /// Each rank's bytes.
  std::vector<std::string> gather_bytes(std::string_view step, std::string mine) const;

  /// Each rank's list.
  template <typename T>
  requires std::is_trivially_copyable_v<T>
  auto gather_lists(std::string_view step, const std::vector<T>& mine) const {
    std::string packed(mine.size() * sizeof(T), '\0');
    if (!mine.empty()) std::memcpy(packed.data(), mine.data(), packed.size());
    std::vector<std::vector<T>> lists;
    for (const std::string& bytes : gather_bytes(step, std::move(packed))) {
      std::vector<T>& list = lists.emplace_back(bytes.size() / sizeof(T));
      if (!list.empty()) std::memcpy(list.data(), bytes.data(), bytes.size());
    }
    return lists;
  }

  /// Each rank's value.
  template <typename T>
  std::vector<T> gather(std::string_view step, const T& mine) const {
    std::vector<T> values;
    for (const std::vector<T>& list : gather_lists(step, std::vector{mine})) {
      values.push_back(list.at(0));
    }
    return values;
  }

  /// Each rank's list of texts.
  std::vector<std::vector<std::string>> gather_texts(std::string_view step,
                                                     const std::vector<std::string>& mine) const;

  bool any(std::string_view step, bool mine) const;

  /// Rank 0's bytes.
  std::string broadcast(std::string_view step, std::string bytes) const;

  /// Throws, with each difference, unless all ranks have the same settings.
  void check_same(std::string_view step, const std::vector<Setting>& settings) const;

  /// Runs `work`, which must not be collective. If it throws on any rank, this throws on all.
  void together(std::string_view step, const std::function<void()>& work) const;

  /// For a failure that every rank has found.
  [[noreturn]] void fail_all(const std::string& message) const { fail_job(rank(), message); }

 private:
  explicit ProcessGroup(Transport* transport) : transport_(transport) {}

  Transport* transport_ = nullptr;
};

}  // namespace linnet::distributed
