#pragma once

#include <linnet/task.h>

#include <string>

namespace linnet::segment {

const Presenter& mask_presenter();

/// Returns the legend of the masks' colours, and the worst and the best masks.
std::string mask_panels(const ReportInput& input);

}  // namespace linnet::segment
