#include <linnet/sample.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/internal/check.h"
#include "vision/image/internal/collate.h"
#include "vision/image/internal/geometry.h"
#include "vision/image/internal/input.h"
#include "vision/image/internal/pixels.h"
#include "vision/image/internal/warp.h"

namespace linnet::data {
namespace {

/// Checks a warp against the sample, and returns it with its `source` set and its `fill` mapped
/// into the sample's range of levels.
Warp fitted_to(const Sample& sample, Warp warp) {
  check_not_empty("Sample::warp", sample.image);
  check_field_sizes(sample);
  if (warp.source != Size2d() && warp.source != sample.image.size()) {
    fail("Sample::warp: the warp is for an image of {}, but this one is {}", describe(warp.source),
         describe(sample.image.size()));
  }
  warp.source = sample.image.size();
  if (warp.fill > 0 && warp.fill <= 1) {
    warp.fill = level_at(sample.image, sample.range, warp.fill) / level_at(sample.image, {}, 1);
  }
  return warp;
}

void warp_fields(Sample& sample, const Warp& warp) {
  for (Fields* fields : {&sample.inputs, &sample.targets}) {
    for (NamedField& each : *fields) each.field().warp(warp);
  }
}

}  // namespace

NamedField::NamedField(const NamedField& other)
    : name_(other.name_),
      field_(other.copy_(*other.field_)),
      copy_(other.copy_),
      moves_(other.moves_) {}

Fields::Fields(std::initializer_list<NamedField> fields) {
  for (const NamedField& each : fields) {
    if (contains(each.name())) fail("Fields: two fields are named '{}'", each.name());
    put(each);
  }
}

bool Fields::contains(std::string_view name) const {
  return std::ranges::find(fields_, name, &NamedField::name) != fields_.end();
}

bool Fields::any_moves() const { return std::ranges::any_of(fields_, &NamedField::moves); }

std::string Fields::json() const {
  std::string text;
  for (const NamedField& each : fields_) {
    const std::string key =
        nlohmann::json(each.name()).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    text += fmt::format("{}{}:{}", text.empty() ? "" : ",", key, each.field().json());
  }
  return "{" + text + "}";
}

const Field& Fields::at(std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &NamedField::name);
  if (found != fields_.end()) return found->field();
  std::vector<std::string> names(fields_.size());
  std::ranges::transform(fields_, names.begin(), &NamedField::name);
  fail("Fields::get: there is no field '{}' among {}", name, names);
}

void Fields::put(NamedField field) {
  const auto found = std::ranges::find(fields_, field.name(), &NamedField::name);
  if (found == fields_.end()) {
    fields_.push_back(std::move(field));
  } else {
    *found = std::move(field);
  }
}

void Fields::refuse_type(std::string_view name) {
  fail("Fields::get: the field '{}' is of another type than the one asked for", name);
}

void check_field_sizes(const Sample& sample) {
  for (const Fields* fields : {&sample.inputs, &sample.targets}) {
    for (const NamedField& each : *fields) {
      const Size2d size = each.field().size();
      if (size == Size2d() || size == sample.image.size()) continue;
      fail("the image is {}, but its field '{}' is {}", describe(sample.image.size()), each.name(),
           describe(size));
    }
  }
}

void Sample::warp(const Warp& warp) {
  const Warp fitted = fitted_to(*this, warp);
  if (fitted.size == fitted.source && fitted.matrix == Warp().matrix) return;
  image = warp_image(image, fitted);
  warp_fields(*this, fitted);
}

Sample warped(const Sample& sample, const Warp& warp) {
  const Warp fitted = fitted_to(sample, warp);
  Sample result{warp_image(sample.image, fitted), sample.inputs, sample.targets, sample.range};
  warp_fields(result, fitted);
  return result;
}

std::vector<Tensor> preprocess(const Sample& sample, const Preprocessing& preprocessing) {
  check_not_empty("preprocess", sample.image);
  check_preprocessing("preprocess", preprocessing);
  const Sample prepared = prepare_sample({sample.image, sample.inputs}, Geometry(preprocessing));
  std::vector<Tensor> inputs = {normalised_input("preprocess", prepared.image, preprocessing)};
  for (const FieldTensor& each : tensors_of(prepared.inputs, preprocessing)) {
    inputs.push_back(collate({&each}));
  }
  return inputs;
}

Warp input_warp(Size2d image, const Preprocessing& preprocessing) {
  check_size("input_warp", image);
  check_preprocessing("input_warp", preprocessing);
  return preparing_warp(image, Geometry(preprocessing));
}

}  // namespace linnet::data
