#include "runner.hpp"

#include <cmath>
#include <utility>

namespace algolearn {
namespace {

// Times in nanoseconds, as fitted to the built-in programs. Only their ratios matter, and those
// change little from one processor to the next.
constexpr double kLoadingCompiler = 45e6, kCompilingAtAll = 14e6;
constexpr double kCompilingAnOp = 0.95e6, kCompilingACall = 1e6;
constexpr double kSavedByOp = 1.3, kSavedByCall = 11, kSavedByMisprediction = 7;
// With so many ops, each takes twice as long to compile.
constexpr double kDoublingOps = 1'500;

// No program repays compiling in fewer steps.
constexpr std::int64_t kLeastSteps = 200'000;
// Compiling cannot be interrupted, and for more ops it would take seconds.
constexpr std::int64_t kMostOps = 2'000;
constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

// A profile covers at least so many steps, and else this share of the steps to come.
constexpr std::int64_t kWatchedSteps = 20'000, kMostWatchedSteps = 2'000'000;
constexpr double kWatchedShare = 1.0 / 256;
constexpr std::int64_t kMostWatchedRuns = 1'000;

// A miss costs this many steps beside those of its run. Misses count against native code only
// beyond one step for so many that it has taken.
constexpr std::int64_t kStepsPerMiss = 500, kNativeStepsPerMissed = 16;

std::atomic<bool> compiler_is_loaded = false;

// Unwinds an interpreted run, to make it again in native code.
struct Switch {};

double time_to_compile(const Code& code) {
  double time = kCompilingAtAll, ops = 0;
  for (const Block& block : code.blocks) {
    for (const Op& op : block) {
      const bool calls = op.kind == OpKind::call || op.kind == OpKind::item;
      time += kCompilingAnOp + (calls ? kCompilingACall : 0);
      ++ops;
    }
  }
  return time * (1 + ops / kDoublingOps) + (compiler_is_loaded ? 0 : kLoadingCompiler);
}

// Native code too leaves new containers, dicts, sets and most modules to the library.
double time_saved(const Op& op, const OpProfile& seen) {
  if (op.kind != OpKind::call) {
    return kSavedByOp * seen.runs + kSavedByMisprediction * seen.mispredictions();
  }
  constexpr Shapes kTables = 1 << static_cast<int>(Type::dict) | 1 << static_cast<int>(Type::set);
  const Function& function = library()[op.left.slot];
  const bool is_of_module = function.name.find('.', 1) != std::string_view::npos;
  const bool stays = function.effect == Effect::allocates || is_of_module ||
                     ((seen.operands[0] | seen.operands[1]) & kTables) != 0;
  return stays ? 0 : kSavedByCall * seen.runs;
}

// The time that native code would have saved in the runs of the profile.
double time_saved(const Code& code, const Profile& profile) {
  double time = 0;
  auto seen = profile.begin();
  for (const Block& block : code.blocks) {
    for (const Op& op : block) time += time_saved(op, *seen++);
  }
  return time;
}

}  // namespace

Runner::Runner(const Executable& executable, const Inputs& inputs, Counting counting,
               std::int64_t max_steps, BackEndChoice choice, int threads, Poll poll)
    : executable_(executable),
      inputs_(inputs),
      counting_(counting),
      choice_(executable.compiler ? choice : BackEndChoice::interpreter),
      threads_(threads),
      poll_(std::move(poll)),
      back_ends_(executable.back_ends(counting)),
      machine_(executable, back_ends_.interpreted, max_steps, [this] {
        poll_();
        if (reviews_) review();
      }) {}

const NativeCode* Runner::native() const {
  return choice_ == BackEndChoice::interpreter ? nullptr : back_ends_.native.load();
}

void Runner::perform(const Job& job, std::int64_t first, std::int64_t end, std::int64_t left) {
  horizon_ = first + left;
  for (run_ = first; run_ < end;) {
    if (!native()) prepare();
    if (const NativeCode* const code = native(); code != tried_) {
      tried_ = code;
      runs_ = interpreted_steps_ = 0;
    }
    if (tried_ && try_natively(job, *tried_, end)) return;
    if (try_interpreting(job)) {
      ++run_;
      ++runs_;
    }
  }
}

void Runner::continue_or_perform(const Job& go_on, const Job& job, std::int64_t run, bool whole) {
  run_ = run;
  horizon_ = run + 1;
  tried_ = nullptr;
  if (!native()) prepare();
  const bool at_once = native() && (whole || choice_ == BackEndChoice::native);
  if (at_once || !try_interpreting(go_on)) perform(job, run, run + 1, 1);
}

bool Runner::try_natively(const Job& job, const NativeCode& code, std::int64_t end) {
  machine_.use(*back_ends_.plain, &code);
  const std::int64_t first = run_;
  std::int64_t steps = 0;
  try {
    for (; run_ < end; ++run_) {
      job(run_);
      steps += machine_.steps() + kNativeStepsPerMissed;
    }
  } catch (const Miss&) {
    interpreted_steps_ += kStepsPerMiss;
  }
  interpreted_steps_ -= steps / kNativeStepsPerMissed;
  runs_ += run_ - first;
  native_runs_ += run_ - first;
  return run_ == end;
}

bool Runner::try_interpreting(const Job& job) {
  use_interpreter();
  reviews_ = choice_ != BackEndChoice::interpreter;
  try {
    job(run_);
  } catch (const Switch&) {
    reviews_ = false;
    return false;
  } catch (...) {
    reviews_ = false;
    // No native code would spare the interpreter a run that ends in a fault.
    throw;
  }
  reviews_ = false;
  if (native() != tried_) return true;
  interpreted_steps_ += machine_.steps();
  if (tried_ && choice_ == BackEndChoice::native) consider(0);
  return true;
}

// Runs may be too short to reach a poll, and still add up.
void Runner::prepare() {
  if (choice_ == BackEndChoice::interpreter) return;
  const std::int64_t steps = back_ends_.interpreted_steps;
  if (choice_ == BackEndChoice::native || is_due(steps)) consider(steps);
}

bool Runner::is_due(double steps) const {
  return steps >= std::max(back_ends_.threshold.load(), kLeastSteps);
}

void Runner::review() {
  if (native() == tried_) {
    const double so_far = interpreted_steps_ + machine_.steps();
    const double to_come = so_far / (runs_ + 1) * std::ceil(static_cast<double>(left()) / threads_);
    const double steps = std::max(to_come, back_ends_.interpreted_steps + so_far);
    if (is_due(steps)) consider(steps);
  }
  if (native() != tried_) throw Switch{};
}

void Runner::consider(double steps) {
  BackEnds& shared = back_ends_;
  if (shared.threshold == kNever || shared.compiling.test_and_set()) return;
  const std::unique_ptr<std::atomic_flag, void (*)(std::atomic_flag*)> guard(
      &shared.compiling, [](std::atomic_flag* flag) { flag->clear(); });
  if (shared.native != tried_ || shared.threshold == kNever) return;
  if (!shared.plain) {
    shared.plain = std::make_unique<const ThreadedCode>(
        lower(executable_.graph, executable_.kinds, counting_, Target::compiler));
  }
  const Code& code = shared.plain->code();
  const auto ops = static_cast<std::int64_t>(shared.plain->size());
  if (ops > kMostOps) {
    shared.threshold = kNever;
    return;
  }

  shared.profile.resize(ops);
  const double before = time_saved(code, shared.profile);
  const std::int64_t watched = watch(kWatchedSteps);
  if (choice_ != BackEndChoice::native) {
    const double saved = std::max(time_saved(code, shared.profile) - before, 1.0);
    shared.threshold = static_cast<std::int64_t>(time_to_compile(code) / saved * (watched + 1));
    if (steps < shared.threshold) return;
    if (steps * kWatchedShare > 2 * kWatchedSteps && watched >= kWatchedSteps) {
      watch(static_cast<std::int64_t>(std::min<double>(steps * kWatchedShare, kMostWatchedSteps)));
    }
  }

  const bool cautious = shared.eager.has_value();
  std::optional<NativeCode>& compiled = cautious ? shared.cautious : shared.eager;
  compiled = executable_.compiler(executable_.graph, code, shared.profile, cautious);
  compiler_is_loaded = true;
  shared.interpreted_steps = 0;
  if (compiled) shared.native = &*compiled;
  if (!compiled || cautious) shared.threshold = kNever;
}

std::int64_t Runner::watch(std::int64_t steps) {
  const ThreadedCode code(back_ends_.plain->code(), &back_ends_.profile);
  Machine machine(executable_, code, steps, poll_);
  // Whole runs are counted first and then recorded, so half of their states are pauses.
  const Machine::Visit visit = [&]() -> std::int64_t {
    std::vector<Word> row(executable_.width);
    machine.observe(row.data());
    if (counting_ == Counting::states) return 2;
    machine.successor();
    return 4 * machine.passed() + 1;
  };
  std::int64_t watched = 0;
  const std::int64_t end = std::min(run_ + std::min(left(), kMostWatchedRuns), inputs_.end());
  for (std::int64_t run = run_; run < end && watched < steps; ++run) {
    try {
      inputs_.start(machine, run);
      machine.advance((run - run_) % 5, visit);
    } catch (const Fault&) {
      // The run proper will meet it too, unless it is this machine's own step limit.
    } catch (const ImpossibleDraw&) {
      break;
    }
    watched += machine.steps();
  }
  return watched;
}

void Runner::settle() {
  back_ends_.native_runs += std::exchange(native_runs_, 0);
  const std::int64_t steps = std::exchange(interpreted_steps_, 0) / threads_;
  if (choice_ == BackEndChoice::interpreter || back_ends_.native != tried_) return;
  back_ends_.interpreted_steps = std::max<std::int64_t>(back_ends_.interpreted_steps + steps, 0);
}

}  // namespace algolearn
