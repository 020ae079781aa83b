#include "vision/train/internal/distributed/gradient_sum.h"

#include <linnet/autograd.h>

#include "core/internal/strides.h"
#include "core/internal/tensor_impl.h"

namespace linnet::distributed {
namespace {

/// The part of a flat tensor that holds a parameter's gradient, laid out like the parameter.
Tensor gradient_in(const Tensor& flat, const Tensor& parameter, std::int64_t offset) {
  return strided_view(flat, parameter.shape(),
                      dense_strides_like(parameter.shape(), parameter.strides()), offset);
}

Tensor tail_of(const Tensor& flat, std::int64_t offset) {
  return strided_view(flat, {flat.numel() - offset}, {1}, offset);
}

}  // namespace

GradientSum::GradientSum(Transport& transport, const std::vector<Tensor>& parameters,
                         std::int64_t bucket_bytes)
    : transport_(transport) {
  const auto is_full = [&](const Bucket& bucket) {
    return bucket.elements * static_cast<std::int64_t>(size_of(bucket.dtype)) >= bucket_bytes;
  };
  for (const Tensor& parameter : std::vector(parameters.rbegin(), parameters.rend())) {
    if (buckets_.empty() || is_full(buckets_.back()) ||
        buckets_.back().dtype != parameter.dtype()) {
      buckets_.push_back({parameter.dtype()});
    }
    Bucket& bucket = buckets_.back();
    bucket.entries.push_back({parameter, bucket.elements, parameter.grad()});
    bucket.elements += parameter.numel();
  }

  for (Bucket& bucket : buckets_) {
    for (Entry& entry : bucket.entries) {
      entry.parameter.set_grad({});
      entry.hook = entry.parameter.on_grad_ready([this, &bucket](const Tensor&) {
        ++bucket.ready;
        while (sent_ < buckets_.size() && buckets_[sent_].ready == buckets_[sent_].entries.size()) {
          send(buckets_[sent_++]);
        }
        transport_.advance_sums();
      });
    }
  }
}

GradientSum::~GradientSum() {
  for (Bucket& bucket : buckets_) {
    for (Entry& entry : bucket.entries) entry.hook.remove();
  }
}

void GradientSum::send(const Bucket& bucket) {
  const NoGrad no_grad;
  const Tensor flat = empty({bucket.elements + std::ssize(bucket.entries)}, bucket.dtype);
  std::vector<double> reached;
  for (const Entry& entry : bucket.entries) {
    const Tensor gradient = entry.parameter.grad();
    const Tensor place = gradient_in(flat, entry.parameter, entry.offset);
    gradient.defined() ? place.copy_(gradient) : place.zero_();
    reached.push_back(gradient.defined() ? 1 : 0);
    entry.parameter.set_grad({});
  }
  tail_of(flat, bucket.elements).copy_(from_vector(reached).to(bucket.dtype));
  transport_.start_sum(flat);
}

void GradientSum::send_rest() {
  while (sent_ < buckets_.size()) send(buckets_[sent_++]);
}

void GradientSum::finish() {
  const NoGrad no_grad;
  const std::vector<Tensor> totals = transport_.finish_sums();
  // Any before these are left over from a backward that threw.
  auto total = totals.end() - std::ssize(buckets_);
  for (const Bucket& bucket : buckets_) {
    const std::vector<double> reached = tail_of(*total, bucket.elements).to_vector<double>();
    for (std::size_t i = 0; i < bucket.entries.size(); ++i) {
      const Entry& entry = bucket.entries[i];
      Tensor gradient = entry.earlier_gradient;
      if (reached[i] > 0) {
        const Tensor sum = gradient_in(*total, entry.parameter, entry.offset);
        gradient = gradient.defined() ? gradient.add_(sum) : sum;
      }
      entry.parameter.set_grad(gradient);
    }
    ++total;
  }
}

}  // namespace linnet::distributed
