#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace linnet::python {

namespace nb = nanobind;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

/// Raises what Python's signal handlers do, such as KeyboardInterrupt. The caller holds the GIL.
void raise_signals();

void bind_commands(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_model(nb::module_& module);

}  // namespace linnet::python
