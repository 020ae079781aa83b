#include <linnet/profiler.h>

#include <algorithm>
#include <ostream>
#include <tuple>
#include <utility>

#include "core/internal/check.h"
#include "core/internal/profile_timer.h"
#include "core/internal/tape.h"

namespace linnet {
namespace {

thread_local Profiler* active_profiler = nullptr;
thread_local detail::ProfileTimer* running_timer = nullptr;

std::string rate_text(double amount, double seconds) {
  return amount > 0 && seconds > 0 ? fmt::format("{:.1f}", amount / seconds / 1e9) : "";
}

}  // namespace

Profiler::Profiler() : outer_(std::exchange(active_profiler, this)) {}
Profiler::~Profiler() { active_profiler = outer_; }

std::vector<ProfileRow> Profiler::rows() const {
  std::vector<ProfileRow> rows = rows_;
  std::sort(rows.begin(), rows.end(),
            [](const ProfileRow& a, const ProfileRow& b) { return a.seconds > b.seconds; });
  return rows;
}

std::ostream& operator<<(std::ostream& stream, const Profiler& profiler) {
  const std::vector<ProfileRow> rows = profiler.rows();
  double total = 0;
  for (const ProfileRow& row : rows) total += row.seconds;
  constexpr std::string_view kLine = "{:>6} {:>8} {:>6} {:>8} {:>7}  {:<24} {:<10} {}\n";
  stream << fmt::format(kLine, "share", "ms/call", "calls", "GFLOP/s", "GB/s", "op", "algorithm",
                        "arguments");
  for (const ProfileRow& row : rows) {
    stream << fmt::format(
        kLine, fmt::format("{:.1f}%", 100 * row.seconds / total),
        fmt::format("{:.3f}", 1e3 * row.seconds / static_cast<double>(row.calls)), row.calls,
        rate_text(row.flops, row.seconds), rate_text(row.bytes, row.seconds),
        row.backward ? row.op + " backward" : row.op, row.algorithm, row.arguments);
  }
  return stream << fmt::format("{:.1f} ms in all\n", 1e3 * total);
}

namespace detail {

std::unique_ptr<ProfileTimer> ProfileTimer::start(std::string_view op, bool backward,
                                                  std::string_view arguments) {
  if (active_profiler == nullptr || running_timer != nullptr) return nullptr;
  return std::make_unique<ProfileTimer>(
      ProfileRow{std::string(op), backward, std::string(arguments), ""});
}

void ProfileTimer::note_work(std::string_view algorithm, double flops) {
  if (running_timer == nullptr) return;
  running_timer->call_.algorithm = algorithm;
  running_timer->call_.flops += flops;
}

void ProfileTimer::count_inputs_of(const BackwardStep& step) {
  if (running_timer == nullptr) return;
  running_timer->count_bytes({step.slot.grad});
  for (const SavedTensor& saved : step.node.saved) running_timer->count_bytes({saved.value});
}

ProfileTimer::ProfileTimer(ProfileRow call) : call_(std::move(call)) { running_timer = this; }

ProfileTimer::~ProfileTimer() {
  running_timer = nullptr;
  if (active_profiler == nullptr) return;
  const auto key = [](const ProfileRow& row) {
    return std::tie(row.op, row.backward, row.arguments, row.algorithm);
  };
  std::vector<ProfileRow>& rows = active_profiler->rows_;
  auto row = std::find_if(rows.begin(), rows.end(),
                          [&](const ProfileRow& other) { return key(other) == key(call_); });
  if (row == rows.end()) {
    row = rows.insert(row, {call_.op, call_.backward, call_.arguments, call_.algorithm});
  }
  row->calls += 1;
  row->seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  row->flops += call_.flops;
  row->bytes += call_.bytes;
}

void ProfileTimer::describe(const std::vector<Tensor>& inputs,
                            const std::vector<Attribute>& attributes) {
  std::vector<std::string> words;
  for (const Tensor& input : inputs) {
    if (input.defined()) words.push_back(fmt::format("[{}]", fmt::join(input.shape(), ",")));
  }
  for (const Attribute& attribute : attributes) {
    words.push_back(
        std::visit([&](const auto& value) { return fmt::format("{}={}", attribute.name, value); },
                   attribute.value));
  }
  call_.arguments = fmt::format("{}", fmt::join(words, " "));
  count_bytes(inputs);
}

void ProfileTimer::count_bytes(const std::vector<Tensor>& tensors) {
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    call_.bytes += static_cast<double>(tensor.numel() * size_of(tensor.dtype()));
  }
}

}  // namespace detail
}  // namespace linnet
