#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "engines/protocol/fit.h"
#include "generators/program/generate.h"
#include "harness/campaign/campaign.h"
#include "harness/cli/commands.h"
#include "harness/report/report.h"
#include "harness/store/files.h"
#include "harness/support/survey.h"
#include "ops/format/json.h"
#include "ops/format/show.h"

namespace gradfuzz::cli {
namespace {

constexpr double kDefaultSeconds = 60;
constexpr uint64_t kDefaultGeneratedCases = 100;
constexpr double kLogInterval = 10;
constexpr int kMostDefaultJobs = 8;

std::atomic<bool> interrupt_requested;

/// The first signal ends the campaign with its summary, and the second is the default again.
void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupt_requested = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // A file that may not grow is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

/// One line that is redrawn on a terminal, or a plain line now and then in a log.
class Progress {
 public:
  void update(const Summary& summary) {
    if (!summary.has_begun) return;
    if (!std::exchange(started_, true)) {
      say(stderr,
          fmt::format(
              "fuzzing {}, seed {}{}\n", describe(summary.engine), summary.seed,
              summary.resumed_at ? fmt::format(", resuming at case {}", *summary.resumed_at) : ""));
    }
    if (interrupt_requested && !std::exchange(stopping_, true)) {
      say(stderr, "waiting for the engine; interrupt again to stop at once\n");
    }
    if (live_) {
      winsize window{};
      ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
      fmt::print(stderr, "\r\033[K{}",
                 progress_line(summary).substr(0, window.ws_col > 1 ? window.ws_col - 1 : 79));
    } else if (summary.seconds >= logged_ + kLogInterval) {
      logged_ = summary.seconds;
      fmt::print(stderr, "{}\n", progress_line(summary));
    }
  }

  void say(std::FILE* stream, const std::string& text) const {
    if (live_) fmt::print(stderr, "\r\033[K");
    fmt::print(stream, "{}", text);
    std::fflush(stream);
  }

 private:
  bool live_ = isatty(STDERR_FILENO) != 0;
  bool started_ = false;
  bool stopping_ = false;
  double logged_ = 0;
};

Order order_of(const Options& options, const EngineChoice& choice) {
  cpu_set_t cores;
  const int usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  Order order{.recipe = compact({options.dtypes, options.ops, options.statements.value_or(0),
                                 options.search.candidates.value_or(-1), options.search.mutate,
                                 choice.hello.options}),
              .seed = options.seed,
              .shard = options.chosen_shard(),
              .night = printable(options.night),
              .jobs = options.jobs.value_or(std::min(usable, kMostDefaultJobs)),
              .cases = options.cases};
  if (!options.time.empty()) order.seconds = parse_duration("--time", options.time);
  if (!order.seconds && !order.cases) order.seconds = kDefaultSeconds;
  return order;
}

ExitStatus conclude(const Options& options, const Summary& summary) {
  print_result(options, to_json(summary), to_text(summary));
  if (!summary.error.empty()) return give_up(summary.error);
  if (summary.alarms() > 0) return kFound;
  // A run that was killed at its very end leaves the next nothing to do.
  const bool was_done = summary.resumed_at > 0U && summary.cases() == 0 && !summary.interrupted;
  return summary.compared() > 0 || was_done ? kFine : give_up(kNothingCompared);
}

}  // namespace

ExitStatus fuzz(const Options& options) {
  const EngineChoice choice = options.engine_choice();
  Progress progress;
  const auto on_progress = [&](const Summary& summary) {
    progress.update(summary);
    if (summary.has_begun || !interrupt_requested) return;
    // There is nothing to lose yet, and an engine can take minutes to start.
    const ExitStatus status = conclude(
        options,
        {.engine = {choice.hello.engine}, .seconds = summary.seconds, .interrupted = true});
    std::fflush(stdout);
    std::_Exit(status);
  };
  const Campaign campaign{
      .make_runner = [&] { return std::make_unique<Runner>(choice); },
      .timeout = choice.timeout_seconds(),
      .policy = options.policy(),
      .search = options.search,
      .order = order_of(options, choice),
      .marks = read_marks(options.marks_file()),
      .audit_every = options.audit,
      .value_sets = options.value_sets,
      .failures = options.max_failures,
      .interrupt = &interrupt_requested,
      .on_progress = on_progress,
      .on_finding =
          [&](const Occurrence& occurrence) {
            progress.say(options.json ? stderr : stdout, announcement(occurrence) + "\n");
          },
      .on_notice = [&](const std::string& notice) { progress.say(stderr, notice + "\n"); }};
  catch_interrupts();
  const Corpus corpus(options.corpus_folder());
  const Summary summary = run_campaign(campaign, corpus, Store(options.store_folder()));
  progress.say(stderr, "");
  return conclude(options, summary);
}

ExitStatus gen(const Options& options) {
  Policy policy = options.policy();
  const uint64_t seed = options.seed.value_or(1);
  const Shard shard = options.chosen_shard();
  std::unique_ptr<Engine> engine;
  if (options.names_an_engine()) {
    engine = make_engine(options.engine_choice());
    policy = within_types(policy, engine->info());
    const SupportSurvey survey(engine->info(), options.corpus_folder(), options.store_folder());
    policy = within_support(policy, survey.take(policy, *engine), engine->info());
  }
  const uint64_t sets = options.value_sets.value_or(engine ? value_sets_for(engine->info()) : 1);
  Json files = Json::array();
  Case first;
  for (uint64_t done = 0; done < options.cases.value_or(kDefaultGeneratedCases); ++done) {
    const uint64_t program = shard.program_number(done / sets);
    const uint64_t number = program * sets + done % sets;
    if (done % sets == 0) {
      first = generate(policy, seed, program);
      if (engine) first = fitted(std::move(first), engine->info());
    }
    const std::filesystem::path file = std::filesystem::path(options.store_folder()) /
                                       fmt::format("case-{}-{:06}.json", seed, number);
    write_file(file,
               case_to_text(done % sets == 0 ? first : revalued(first, policy, seed, number)));
    files.push_back(file.string());
  }
  print_result(options, {{"seed", seed}, {"cases", files.size()}, {"files", files}},
               fmt::format("wrote {} cases to {}\n", files.size(), options.store_folder()));
  return kFine;
}

}  // namespace gradfuzz::cli
