#include "python/src/module.h"

#include <dlfcn.h>
#include <linnet/error.h>
#include <linnet/runtime.h>

#include "cli/command_line.h"
#include "core/internal/parallel.h"

namespace linnet::python {
namespace {

/// What GCC compiles a parallel region to. LLVM's and Intel's runtimes have these too.
struct HostOpenMp {
  void (*parallel)(void (*)(void*), void*, unsigned threads, unsigned flags);
  int (*thread)();
  int (*threads)();
} host;

void run_host_team(int size, FunctionRef<void(int, int)> work) {
  const auto call = [](void* region) {
    (*static_cast<decltype(work)*>(region))(host.thread(), host.threads());
  };
  host.parallel(call, &work, size, 0);
}

/// Takes the OpenMP runtime that a loaded library uses, if it has one.
bool share_threads_with(const std::filesystem::path& library) {
  void* const handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  const auto find = [&]<typename Function>(const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(dlsym(handle, name));
    return function != nullptr;
  };
  const bool is_found = handle != nullptr && find("GOMP_parallel", host.parallel) &&
                        find("omp_get_thread_num", host.thread) &&
                        find("omp_get_num_threads", host.threads);
  if (is_found) set_team_runner(run_host_team);
  return is_found;
}

}  // namespace
}  // namespace linnet::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace linnet::python;
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const linnet::Error& error) {
      PyErr_Format(PyExc_RuntimeError, "%s", error.what());  // A path in it need not be UTF-8.
    } catch (const linnet::cli::UsageError& error) {
      PyErr_Format(PyExc_ValueError, "%s", error.what());
    }
  });
  nb::set_leak_warnings(false);  // torch.compile keeps its graphs past the interpreter's end.
  module.def("set_num_threads", linnet::set_num_threads);
  module.def("num_threads", linnet::num_threads);
  module.def("release_cached_memory", linnet::release_cached_memory);
  module.def("share_threads_with", share_threads_with);
  bind_tensors(module);
  bind_ops(module);
  bind_model(module);
  bind_commands(module);
}
