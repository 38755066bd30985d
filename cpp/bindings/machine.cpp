// One run at a time: inputs, the machine, and its faults.
#include "conversion.hpp"
#include "native.hpp"
#include "sampling/sampler.hpp"

namespace algolearn {
namespace {

// A machine that is safe in any order of calls, from any thread.
class Run {
 public:
  Run(const Executable& executable, const Inputs& inputs, std::int64_t run, std::int64_t max_steps)
      : executable_(executable),
        inputs_(inputs),
        run_(run),
        runner_(executable, inputs, Counting::decisions, max_steps, chosen_back_end(), 1,
                [] {
                  const py::gil_scoped_acquire gil;
                  check_signals();
                }),
        machine_(runner_.machine()) {
    check_inputs(executable, inputs);
    inputs.start(machine_, run);
  }

  bool advance(std::int64_t count) {
    require(!busy_ && readers_ == 0 && count >= 0, "the run cannot go on");
    // It stays set if the machine throws, which leaves it in the middle of an op.
    busy_ = true;
    bool paused;
    {
      const py::gil_scoped_release released;
      paused = go_on(count);
    }
    busy_ = false;
    return paused;
  }

  void take(std::size_t edge) {
    paused();
    busy_ = true;
    leave_native_code();
    busy_ = false;
    machine_.take(edge);
  }

  std::int64_t state() { return paused().node().label; }
  std::int64_t successor() {
    Machine& machine = paused();
    const Reading reading(*this);
    return machine.successor().label;
  }
  std::int64_t steps() { return idle().steps(); }

  Integers features() {
    Integers row(executable_.width);
    Machine& machine = paused();
    const Reading reading(*this);
    machine.observe(row.mutable_data());
    return row;
  }

  // The arguments, and then the results if they are wanted.
  py::list values(bool with_results) {
    require(idle().finished() || !with_results, "the run has not finished");
    std::vector<Value> values = machine_.arguments();
    machine_.heap().work = 0;
    for (std::size_t i = 0; with_results && i < executable_.graph.results.size(); ++i) {
      values.push_back(machine_.result(i));
    }
    const Reading reading(*this);
    py::list objects;
    Exporter exporter;
    for (const Value value : values) objects.append(exporter(value));
    return objects;
  }

 private:
  // Native code starts anew, so it serves only the way to the first pause or to the end.
  bool go_on(std::int64_t count) {
    if (machine_.finished()) return false;
    const bool to_the_end = count == Machine::kToTheEnd;
    if (machine_.passed() > 0 || (!to_the_end && (count > 0 || machine_.paused()))) {
      leave_native_code();
      return machine_.advance(count);
    }
    const Runner::Job anew = [&](std::int64_t) {
      inputs_.start(machine_, run_);
      machine_.advance(count);
    };
    runner_.continue_or_perform([&](std::int64_t) { machine_.advance(count); }, anew, run_,
                                to_the_end);
    runner_.settle();
    return !machine_.finished();
  }

  void leave_native_code() {
    if (!machine_.is_native()) return;
    runner_.use_interpreter();
    inputs_.start(machine_, run_);
    machine_.advance(0);
  }

  static void require(bool condition, const char* problem) {
    if (!condition) throw std::logic_error(problem);
  }

  Machine& idle() {
    require(!busy_, "the run cannot go on");
    return machine_;
  }

  Machine& paused() {
    require(idle().paused() && readers_ == 0, "the run is not paused");
    return machine_;
  }

  // Python may switch threads while values are exported, and in a poll.
  struct Reading {
    explicit Reading(Run& run) : readers(++run.readers_) {}
    ~Reading() { --readers; }
    int& readers;
  };

  const Executable& executable_;
  const Inputs& inputs_;
  const std::int64_t run_;
  Runner runner_;
  Machine& machine_;
  // Guarded by the GIL.
  bool busy_ = false;
  int readers_ = 0;
};

// The arguments of consecutive runs, copied as they are added.
class InputList {
 public:
  explicit InputList(std::size_t arity) : summaries_(arity) {}

  void add(const std::vector<py::object>& arguments) {
    if (arguments.size() != summaries_.size()) throw std::invalid_argument("wrong arity");
    const std::size_t start = words_.size();
    Packer packer(words_);
    for (std::size_t i = 0; i < arguments.size(); ++i) packer.write(arguments[i], summaries_[i]);
    starts_.push_back(start);
  }

  std::size_t runs() const { return starts_.size(); }
  std::size_t words() const { return words_.size(); }
  ListedInputs inputs(std::int64_t first) const {
    return {summaries_.size(), words_, starts_, first};
  }
  py::list types() const {
    py::list types;
    for (const TypeSummary& summary : summaries_) types.append(summary.to_python());
    return types;
  }

 private:
  std::vector<Word> words_;
  std::vector<std::size_t> starts_;
  std::vector<TypeSummary> summaries_;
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
      .def(py::init<std::uint64_t, double, double, double, double, std::vector<Distribution>>());
  py::class_<ListedInputs, Inputs>(module, "ListedInputs");
  py::class_<InputList>(module, "InputList")
      .def(py::init<std::size_t>())
      .def("add", &InputList::add)
      .def("runs", &InputList::runs)
      .def("words", &InputList::words)
      .def("inputs", &InputList::inputs)
      .def("types", &InputList::types);

  py::class_<Run>(module, "Run")
      .def(py::init<const Executable&, const Inputs&, std::int64_t, std::int64_t>(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("advance", &Run::advance)
      .def("take", &Run::take)
      .def("state", &Run::state)
      .def("successor", &Run::successor)
      .def("steps", &Run::steps)
      .def("features", &Run::features)
      .def("values", &Run::values);
}

}  // namespace algolearn
