#pragma once

#include <linnet/autograd.h>
#include <linnet/profiler.h>

#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace linnet::detail {

/// Adds one call to this thread's Profiler when it dies.
class ProfileTimer {
 public:
  /// Null when nothing is being profiled, and inside another op.
  static std::unique_ptr<ProfileTimer> start(std::string_view op, bool backward,
                                             std::string_view arguments = {});
  /// Tells the running timer, if there is one, how the op does its work.
  static void note_work(std::string_view algorithm, double flops);
  static void count_inputs_of(const BackwardStep& step);

  explicit ProfileTimer(ProfileRow call);
  ~ProfileTimer();
  ProfileTimer(const ProfileTimer&) = delete;
  ProfileTimer& operator=(const ProfileTimer&) = delete;

  void describe(const std::vector<Tensor>& inputs, const std::vector<Attribute>& attributes);
  void count_bytes(const std::vector<Tensor>& tensors);
  const std::string& arguments() const { return call_.arguments; }

 private:
  ProfileRow call_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace linnet::detail
