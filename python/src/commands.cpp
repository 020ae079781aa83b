// The commands of the `linnet` program, for linnet/commands.py.
#include <linnet/predictor.h>
#include <linnet/runtime.h>

#include <atomic>
#include <chrono>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "python/src/module.h"

namespace linnet::python {
namespace {

/// Keeps a command's result, and passes its notes to a Python function. It is made and destroyed
/// with the GIL held, and used without.
class PythonConsole final : public cli::Console {
 public:
  PythonConsole(nb::callable write, std::int64_t columns)
      : write_(std::move(write)), columns_(columns) {}

  /// Calls `work` without the GIL. What Python raised meanwhile, such as a KeyboardInterrupt, stops
  /// the work and is raised once it has ended.
  template <typename Work>
  void run(const Work& work) {
    try {
      const nb::gil_scoped_release unlocked;
      work();
    } catch (...) {
      if (!raised_) throw;
    }
    if (raised_) std::rethrow_exception(raised_);
  }

  std::string result;

 private:
  using Clock = std::chrono::steady_clock;

  template <typename Call>
  void call_python(const Call& call) {
    const nb::gil_scoped_acquire locked;
    try {
      call();
    } catch (const nb::python_error&) {
      if (!raised_) raised_ = std::current_exception();
      has_raised_ = true;
    }
  }

  void write_result(std::string_view text) override { result += text; }
  void write_note(std::string_view text) override {
    call_python([&] { write_(nb::bytes(text.data(), text.size())); });
  }
  std::int64_t columns() override { return columns_; }

  bool is_interrupted() override {
    // Taking the GIL from a busy thread costs 5 ms, which is too much for each step.
    if (const auto now = Clock::now();
        now - last_checked_.load() > std::chrono::milliseconds(200)) {
      last_checked_ = now;
      call_python(raise_signals);
    }
    return has_raised_;
  }

  nb::callable write_;
  std::int64_t columns_;
  std::exception_ptr raised_;  // The GIL guards it.
  std::atomic<bool> has_raised_ = false;
  std::atomic<Clock::time_point> last_checked_ = Clock::time_point();
};

/// Arguments come as bytes, since a path need not be UTF-8.
std::vector<std::string> texts_of(const std::vector<nb::bytes>& arguments) {
  std::vector<std::string> texts;
  texts.reserve(arguments.size());
  for (const nb::bytes& each : arguments) texts.emplace_back(each.c_str(), each.size());
  return texts;
}

std::string run_command(const std::vector<nb::bytes>& arguments, nb::callable write,
                        std::int64_t columns) {
  struct KeptThreads {
    int count = num_threads();
    ~KeptThreads() { set_num_threads(count); }
  };
  const KeptThreads despite_the_flag;
  PythonConsole console(std::move(write), columns);
  console.run([texts = texts_of(arguments)] { cli::run_command(texts); });
  return console.result;
}

/// Returns the model, and the file that `weights` led to.
std::pair<Predictor, std::filesystem::path> open_model(const std::filesystem::path& weights,
                                                       const std::string& model,
                                                       const std::filesystem::path& labels,
                                                       nb::callable write, std::int64_t columns) {
  std::optional<Predictor> predictor;
  cli::ModelArguments arguments{.model = model, .labels = labels};
  PythonConsole(std::move(write), columns).run([&] {
    arguments.weights = cli::locate_weights(weights, model);
    predictor =
        Predictor::load(arguments.weights, cli::load_options(arguments, /*names_imagenet=*/true));
  });
  return {std::move(predictor).value(), arguments.weights};
}

}  // namespace

void raise_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_commands(nb::module_& module) {
  nb::class_<cli::FlagInfo>(module, "Flag")
      .def_ro("name", &cli::FlagInfo::name)
      .def_ro("help", &cli::FlagInfo::help)
      .def_ro("value_name", &cli::FlagInfo::value_name)
      .def_ro("repeats", &cli::FlagInfo::repeats);
  module.def("flags_of", cli::flags_of);
  module.def("run_command", run_command);
  module.def("open_model", open_model);
  module.def("run_program", [](const std::vector<nb::bytes>& arguments) {
    return cli::run_program(texts_of(arguments));
  });
}

}  // namespace linnet::python
