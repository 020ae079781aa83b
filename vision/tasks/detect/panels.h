#pragma once

#include <linnet/task.h>

#include <string>

namespace linnet::detect {

/// Returns the counts and confusions of the boxes, their curves, and the worst images.
std::string box_panels(const ReportInput& input);

}  // namespace linnet::detect
