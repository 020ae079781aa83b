#include <linnet/targets.h>

namespace linnet::data {

TargetFormat merge(TargetFormat given, const TargetFormat& stored) {
  const auto fill = [&](auto... fields) {
    ((given.*fields = given.*fields == TargetFormat().*fields ? stored.*fields : given.*fields),
     ...);
  };
  fill(&TargetFormat::kind, &TargetFormat::image_column, &TargetFormat::columns,
       &TargetFormat::group_column, &TargetFormat::ignore_index, &TargetFormat::mask_values,
       &TargetFormat::mask_coding, &TargetFormat::layout, &TargetFormat::image_folder,
       &TargetFormat::split_column, &TargetFormat::encoding, &TargetFormat::class_depth,
       &TargetFormat::pages, &TargetFormat::unlabelled);
  return given;
}

}  // namespace linnet::data
