#pragma once

#include <map>
#include <memory>
#include <optional>

#include "deploy/src/plan.h"

namespace linnet::deploy {

/// Thrown at code that touches a placeholder's memory.
struct NotRecordable {};

/// Turns the launches of eager code into a plan. A tensor that follows the input is a placeholder:
/// it has a shape and strides but no values, and its storage stands for a buffer of the plan.
/// Launches on constants alone run at once.
class Recording final : LaunchRecorder {
 public:
  bool is_placeholder(const Tensor& tensor) const;
  /// Makes a new tensor a placeholder: for some of the caller's memory, or by default for the
  /// arena's.
  Tensor make_placeholder(const Tensor& tensor, std::optional<Address> place = {});
  /// Gives a placeholder this place, if it is the whole of a buffer that could lie anywhere.
  bool try_to_place(const Tensor& tensor, Address place);
  /// Returns the tensor's values, dense in this layout, with spare bytes after them for kernels to
  /// read.
  Tensor with_slack(const Tensor& tensor, Layout layout);

  void begin_step(std::string op, std::string arguments);
  /// Whether a constant that the step reads has been written since.
  bool constants_changed() const;
  void clear_step();

  /// Lays out the arena.
  Plan finish();

 private:
  struct Buffer {
    std::weak_ptr<Storage> storage;  // So that no other takes its address.
    std::int64_t bytes;
    std::optional<Address> place;
    bool needs_slack = false;
  };

  void record(std::span<const Tensor> inputs, const Tensor& output, Kernel kernel) override;
  void note_access(const Storage& storage) override;
  Buffer* buffer_of(const Tensor& tensor);
  /// Until `finish`, an address in the arena has its buffer's number as its index.
  Address address_of(const Tensor& tensor);

  Plan plan_;
  std::vector<Buffer> buffers_;
  std::map<const Storage*, std::size_t> numbers_;
  std::vector<std::pair<Tensor, std::uint64_t>> step_constants_;  // With their versions.
};

}  // namespace linnet::deploy
