#include "deploy/src/recording.h"

#include <algorithm>
#include <cstring>

#include "core/internal/check.h"
#include "core/internal/parallel.h"
#include "core/internal/tensor_impl.h"

namespace linnet::deploy {
namespace {

using kernels::kSlackBytes;

/// Hands out the lowest free offset, so that the buffers in use stay few and warm.
class ArenaLayout {
 public:
  std::int64_t take(std::int64_t bytes) {
    bytes = round_up(bytes, kSlackBytes) + kSlackBytes;
    std::int64_t offset = 0;
    for (const auto& [start, size] : live_) {
      if (start - offset >= bytes) break;
      offset = start + size;
    }
    live_[offset] = bytes;
    size_ = std::max(size_, offset + bytes);
    return offset;
  }

  void give_back(std::int64_t offset) { live_.erase(offset); }
  std::int64_t size() const { return size_; }

 private:
  std::map<std::int64_t, std::int64_t> live_;  // Offset to size.
  std::int64_t size_ = 0;
};

/// Calls `visit` with the addresses in the arena of each launch.
template <typename Visit>
void for_each_launch(Plan& plan, const Visit& visit) {
  for (Step& step : plan.steps) {
    for (Launch& launch : step.launches) {
      std::vector<Address*> addresses = {&launch.output};
      for (Address& input : launch.inputs) addresses.push_back(&input);
      std::erase_if(addresses, [](Address* each) { return each->base != Address::Base::Arena; });
      visit(addresses);
    }
  }
}

}  // namespace

bool Recording::is_placeholder(const Tensor& tensor) const {
  return tensor.defined() && numbers_.contains(impl_of(tensor).storage.get());
}

Tensor Recording::make_placeholder(const Tensor& tensor, std::optional<Address> place) {
  const std::shared_ptr<Storage>& storage = impl_of(tensor).storage;
  numbers_[storage.get()] = buffers_.size();
  buffers_.push_back({storage, static_cast<std::int64_t>(storage->bytes()), place});
  return tensor;
}

Recording::Buffer* Recording::buffer_of(const Tensor& tensor) {
  return is_placeholder(tensor) ? &buffers_[numbers_.at(impl_of(tensor).storage.get())] : nullptr;
}

bool Recording::try_to_place(const Tensor& tensor, Address place) {
  Buffer* const buffer = buffer_of(tensor);
  if (buffer == nullptr || buffer->place || buffer->needs_slack ||
      static_cast<std::int64_t>(tensor.numel() * size_of(tensor.dtype())) != buffer->bytes) {
    return false;
  }
  buffer->place = place;
  return true;
}

Tensor Recording::with_slack(const Tensor& tensor, Layout layout) {
  const bool serves =
      is_placeholder(tensor) && !buffer_of(tensor)->place && tensor.is_contiguous(layout);
  Tensor dense =
      serves ? tensor
             : make_placeholder(empty(tensor.shape(), tensor.dtype(), layout)).copy_(tensor);
  buffer_of(dense)->needs_slack = true;
  return dense;
}

void Recording::begin_step(std::string op, std::string arguments) {
  plan_.steps.push_back({std::move(op), std::move(arguments)});
  step_constants_.clear();
}

bool Recording::constants_changed() const {
  return std::any_of(step_constants_.begin(), step_constants_.end(), [](const auto& read) {
    return impl_of(read.first).storage->version() != read.second;
  });
}

void Recording::clear_step() { plan_.steps.back().launches.clear(); }

void Recording::note_access(const Storage& storage) {
  if (numbers_.contains(&storage)) throw NotRecordable();
}

Address Recording::address_of(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  const detail::TensorImpl& impl = impl_of(tensor);
  if (is_placeholder(tensor)) {
    return {Address::Base::Arena, numbers_.at(impl.storage.get()), impl.byte_offset()};
  }
  plan_.constants.push_back(tensor.detach());
  step_constants_.emplace_back(tensor, impl.storage->version());
  return {.constant = read_address(tensor)};
}

void Recording::record(std::span<const Tensor> inputs, const Tensor& output, Kernel kernel) {
  if (!is_placeholder(output)) {
    const auto follows = [&](const Tensor& input) { return is_placeholder(input); };
    if (std::none_of(inputs.begin(), inputs.end(), follows))
      return kernel(addresses_of(inputs, output));
    Storage& storage = *impl_of(output).storage;
    if (storage.exposed() || storage.pending()) throw NotRecordable();
    // What was written from constants so far has to be there again in each run.
    const std::byte* const values = storage.version() > 0 ? storage.read() : nullptr;
    make_placeholder(output);
    if (values != nullptr) {
      plan_.steps.back().launches.push_back(
          {[start = std::vector(values, values + storage.bytes())](const KernelCall& call) {
             std::memcpy(call.output, start.data(), start.size());
           },
           {},
           {Address::Base::Arena, buffers_.size() - 1}});
    }
  }
  if (inputs.size() > KernelCall().inputs.size()) {
    fail("Session: {} has more than {} inputs", plan_.steps.back().op, KernelCall().inputs.size());
  }
  Launch launch = {std::move(kernel), {}, address_of(output)};
  for (const Tensor& input : inputs) launch.inputs.push_back(address_of(input));
  if (output.numel() > 0) plan_.steps.back().launches.push_back(std::move(launch));
}

Plan Recording::finish() {
  std::erase_if(plan_.steps, [](const Step& step) { return step.launches.empty(); });
  std::vector<int> uses_left(buffers_.size());
  for_each_launch(plan_, [&](const std::vector<Address*>& addresses) {
    for (const Address* address : addresses) ++uses_left[address->index];
  });
  ArenaLayout arena;
  for_each_launch(plan_, [&](const std::vector<Address*>& addresses) {
    for (const Address* address : addresses) {
      Buffer& buffer = buffers_[address->index];
      if (!buffer.place) buffer.place = {Address::Base::Arena, 0, arena.take(buffer.bytes)};
    }
    for (Address* address : addresses) {
      const Address place = buffers_[address->index].place.value();
      if (--uses_left[address->index] == 0 && place.base == Address::Base::Arena) {
        arena.give_back(place.offset);
      }
      *address = {place.base, place.index, place.offset + address->offset};
    }
  });
  plan_.arena_bytes = arena.size();
  return std::move(plan_);
}

}  // namespace linnet::deploy
