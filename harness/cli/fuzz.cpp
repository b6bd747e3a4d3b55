#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <utility>

#include "engines/fit.h"
#include "generators/generate.h"
#include "harness/cli/commands.h"
#include "harness/files.h"
#include "harness/report.h"
#include "harness/survey.h"
#include "ops/json.h"

namespace gradfuzz::cli {
namespace {

constexpr double kDefaultSeconds = 60;
constexpr uint64_t kDefaultGeneratedCases = 100;
constexpr double kLogInterval = 10;
constexpr int kMostDefaultJobs = 8;

std::atomic<bool> interrupt_requested;

/// The first signal lets the cases in flight end, and the second is the default again.
void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupt_requested = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

/// One line that is redrawn on a terminal, or a plain line now and then in a log.
class Progress {
 public:
  void update(const Summary& summary) {
    if (!std::exchange(started_, true)) {
      // Until now there was nothing to lose, and a worker that is slow to start held no one up.
      catch_interrupts();
      say(stderr, fmt::format("fuzzing {}, seed {}\n", describe(summary.engine), summary.seed));
    }
    if (interrupt_requested && !std::exchange(stopping_, true)) {
      say(stderr, "finishing the cases in flight; interrupt again to stop at once\n");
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

}  // namespace

ExitStatus fuzz(const Options& options) {
  const EngineChoice choice = options.engine_choice();
  Progress progress;
  Campaign campaign{
      .make_examiner = [&] { return std::make_unique<Examiner>(choice); },
      .timeout = choice.timeout_seconds(),
      .policy = options.policy(),
      .search = options.search,
      .seed = options.seed,
      .shard = options.chosen_shard(),
      .jobs = options.jobs.value_or(std::clamp<int>(
          static_cast<int>(std::thread::hardware_concurrency()), 1, kMostDefaultJobs)),
      .audit_every = options.audit,
      .value_sets = options.value_sets,
      .cases = options.cases,
      .failures = options.max_failures,
      .interrupt = &interrupt_requested,
      .on_progress = [&](const Summary& summary) { progress.update(summary); },
      .on_finding =
          [&](const Sighting& sighting) {
            progress.say(options.json ? stderr : stdout, announcement(sighting) + "\n");
          },
      .on_notice = [&](const std::string& notice) { progress.say(stderr, notice + "\n"); }};
  if (!options.time.empty()) campaign.seconds = parse_duration("--time", options.time);
  if (!campaign.seconds && !campaign.cases) campaign.seconds = kDefaultSeconds;
  const Corpus corpus(options.corpus_folder());
  const Store store(options.store_folder());

  const Summary summary = run_campaign(campaign, corpus, store);
  progress.say(stderr, "");
  const Json json = to_json(summary);
  store.save_run(json, summary.seed);
  print_result(options, json, to_text(summary));
  if (!summary.error.empty()) return give_up(summary.error);
  if (summary.alarms() > 0) return kFound;
  return summary.compared() > 0 ? kFine : give_up(kNothingCompared);
}

ExitStatus gen(const Options& options) {
  Policy policy = options.policy();
  const Shard shard = options.chosen_shard();
  std::unique_ptr<Engine> engine;
  if (options.names_an_engine()) {
    engine = make_engine(options.engine_choice());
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
      first = generate(policy, options.seed, program);
      if (engine) first = fitted(std::move(first), engine->info());
    }
    const std::filesystem::path file = std::filesystem::path(options.store_folder()) /
                                       fmt::format("case-{}-{:06}.json", options.seed, number);
    write_file(file, case_to_text(
                         done % sets == 0 ? first : revalued(first, policy, options.seed, number)));
    files.push_back(file.string());
  }
  print_result(options, {{"seed", options.seed}, {"cases", files.size()}, {"files", files}},
               fmt::format("wrote {} cases to {}\n", files.size(), options.store_folder()));
  return kFine;
}

}  // namespace gradfuzz::cli
