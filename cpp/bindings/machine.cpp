// One run at a time: inputs, the machine, and its faults.
#include "bindings.hpp"
#include "machine/sampler.hpp"

namespace algolearn {
namespace {

// A machine that is safe in any order of calls, from any thread.
class Run {
 public:
  Run(const Executable& executable, const Inputs& inputs, std::int64_t run, std::int64_t max_steps)
      : executable_(executable), machine_(executable, Counting::decisions, max_steps, [] {
          const py::gil_scoped_acquire gil;
          check_signals();
        }) {
    check_inputs(executable, inputs);
    inputs.start(machine_, run);
  }

  bool advance(std::int64_t count) {
    require(!busy_ && count >= 0, "the run cannot go on");
    // It stays set if the machine throws, which leaves it in the middle of an op.
    busy_ = true;
    bool paused;
    {
      const py::gil_scoped_release released;
      paused = machine_.advance(count);
    }
    busy_ = false;
    return paused;
  }

  void take(std::size_t edge) { paused().take(edge); }
  std::int64_t state() { return paused().node().label; }
  std::int64_t successor() { return paused().successor().label; }
  std::int64_t steps() { return idle().steps(); }

  Integers features() {
    Integers row(executable_.observer.width());
    paused().observe(row.mutable_data());
    return row;
  }

  py::list arguments() {
    return values(executable_.graph.parameters,
                  [&](std::size_t i) { return idle().arguments()[i]; });
  }

  py::list results() {
    require(idle().finished(), "the run has not finished");
    return values(executable_.graph.results, [&](std::size_t i) { return machine_.result(i); });
  }

 private:
  static void require(bool condition, const char* problem) {
    if (!condition) throw std::logic_error(problem);
  }

  Machine& idle() {
    require(!busy_, "the run cannot go on");
    return machine_;
  }

  Machine& paused() {
    require(idle().paused(), "the run is not paused");
    return machine_;
  }

  template <class Read>
  py::list values(const std::string& kinds, const Read& read) {
    py::list values;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
      if (kinds[i] == 'a') {
        const std::span<Value> cells = machine_.cells(read(i));
        values.append(std::vector(cells.begin(), cells.end()));
      } else {
        values.append(read(i));
      }
    }
    return values;
  }

  const Executable& executable_;
  Machine machine_;
  bool busy_ = false;  // Guarded by the GIL.
};

void register_fault(py::module_& module) {
  // The module keeps the type alive.
  static const py::handle type = py::exception<Fault>(module, "Fault");
  py::register_local_exception_translator([](std::exception_ptr error) {
    const auto raise = [](const Fault& fault, std::optional<std::int64_t> run) {
      py::set_error(type, py::make_tuple(static_cast<int>(fault.cause), fault.site, fault.value,
                                         fault.length, run));
    };
    try {
      std::rethrow_exception(error);
    } catch (const Fault& fault) {
      raise(fault, std::nullopt);
    } catch (const RunFault& failed) {
      raise(failed.fault, failed.run);
    }
  });
}

}  // namespace

void register_machine(py::module_& module) {
  register_fault(module);

  py::class_<Inputs>(module, "Inputs");
  py::class_<NormalInputs, Inputs>(module, "NormalInputs")
      .def(py::init<std::uint64_t, double, double, double, double>());
  py::class_<ListedInputs, Inputs>(module, "ListedInputs")
      .def(py::init(
          [](std::string kinds, const Integers& values, std::int64_t first, std::int64_t count) {
            return ListedInputs(std::move(kinds), {values.data(), values.data() + values.size()},
                                first, count);
          }));

  py::class_<Run>(module, "Run")
      .def(py::init<const Executable&, const Inputs&, std::int64_t, std::int64_t>(),
           py::keep_alive<1, 2>())
      .def("advance", &Run::advance)
      .def("take", &Run::take)
      .def("state", &Run::state)
      .def("successor", &Run::successor)
      .def("steps", &Run::steps)
      .def("features", &Run::features)
      .def("arguments", &Run::arguments)
      .def("results", &Run::results);
}

}  // namespace algolearn
