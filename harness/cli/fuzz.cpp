#include <sched.h>

#include <algorithm>
#include <csignal>

#include "harness/campaign/campaign.h"
#include "harness/cli/commands.h"
#include "harness/cli/progress.h"
#include "harness/report/snippet.h"

namespace gradfuzz::cli {
namespace {

struct FuzzOptions : OutputOptions, EngineOptions, GeneratorOptions, StoreOptions {
  std::string time;
  std::string reduce_time;
  std::optional<int64_t> max_failures;
  std::optional<int> jobs;
  uint64_t audit = kDefaultAudit;
  Search search;
  std::vector<std::string> fail_on;
  std::string night;
  std::optional<uint64_t> recycle;
};

constexpr double kDefaultSeconds = 60;
constexpr int kMostDefaultJobs = 8;

std::atomic<bool> interrupt_requested;

/// The first signal ends the campaign with its summary, and the second is the default again.
void catch_interrupts() {
  struct sigaction action{};
  action.sa_handler = [](int) { interrupt_requested = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

Order order_of(const FuzzOptions& options, const EngineChoice& choice) {
  cpu_set_t cores;
  const int usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  Json recipe = {options.dtype_names(),          options.op_names(),
                 options.statements.value_or(0), options.search.candidates.value_or(-1),
                 options.search.mutate,          choice.hello.options};
  if (!options.sizes.empty()) recipe.push_back(options.sizes);
  if (!options.search.screens) recipe.push_back("no-screen");
  Order order{.recipe = compact(recipe),
              .seed = options.seed,
              .shard = options.chosen_shard(),
              .night = printable(options.night),
              .jobs = options.jobs.value_or(std::min(usable, kMostDefaultJobs)),
              .cases = options.cases};
  if (!options.time.empty()) order.seconds = parse_duration("--time", options.time);
  if (!order.seconds && !order.cases) order.seconds = kDefaultSeconds;
  return order;
}

ExitStatus conclude(const FuzzOptions& options, const Summary& summary) {
  Json json = to_json(summary);
  for (Json& finding : json["findings"]) add_saved_snippet(finding);
  print_result(options, json, to_text(summary));
  if (!summary.error.empty()) return give_up(summary.error);
  if (summary.alarms(severities_named("--fail-on", options.fail_on)) + summary.unexplained > 0)
    return kFound;
  // A run that was killed at its very end leaves the next nothing to do.
  const bool was_done = summary.resumed_at > 0U && summary.cases() == 0 && !summary.interrupted;
  if (was_done) return kFine;
  if (summary.compared() == 0) return give_up(kNothingCompared);
  if (summary.coverage.has_met_a_drawn_op()) return kFine;
  if (!options.plugin.empty())
    return give_up("no op of the plugin was compared, so this run shows nothing of it");
  return options.ops.empty() ? kFine : give_up(kNoNamedOpCompared);
}

ExitStatus fuzz(const FuzzOptions& options) {
  severities_named("--fail-on", options.fail_on);  // So that a slip does not show only at the end.
  EngineChoice choice = options.engine_choice();
  choice.limits.runs = options.recycle.value_or(choice.limits.runs);
  Progress progress;
  choice.on_wait = std::bind_front(&Progress::note_wait, &progress);
  const auto on_progress = [&](const Summary& summary) {
    progress.update(summary, interrupt_requested);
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
      .policy = options.policy(/*large_by_default=*/true),
      .search = options.search,
      .order = order_of(options, choice),
      .marks = read_marks(options.marks_file()),
      .audit_every = options.audit,
      .value_sets = options.value_sets,
      .reduction_seconds = options.reduce_time.empty() ? std::nullopt
                                                       : std::optional(parse_duration(
                                                             "--reduce-time", options.reduce_time)),
      .failures = options.max_failures,
      .interrupt = &interrupt_requested,
      .on_progress = on_progress,
      .on_finding =
          [&](const Occurrence& occurrence) {
            progress.say(announcement(occurrence) + "\n", /*is_result=*/!options.json);
          },
      .on_notice = [&](const std::string& notice) { progress.say(notice + "\n"); }};
  catch_interrupts();
  const Corpus corpus(options.corpus_folder());
  const Summary summary = run_campaign(campaign, corpus, Store(options.store_folder()));
  progress.say("");
  return conclude(options, summary);
}

}  // namespace

void add_fuzz(Flags& app) {
  auto [flags, o] = app.command("fuzz", "Generate, check, reduce and record cases", fuzz);
  o.add_engine_flags(flags);
  o.add_generator_flags(flags);
  flags.text("--time", o.time,
             "How long to generate: 90s, 20m, 8h (default 60s, unless --cases is given)");
  flags.text("--reduce-time", o.reduce_time,
             "How much of it each job may spend on reducing (default: about a third)");
  flags.number("--max-failures", &o.max_failures, "Stop once this many cases have failed", 1);
  flags.number("--jobs", &o.jobs, "Workers at once (default: the cores, up to 8)", 1, 1024);
  flags.number("--audit", &o.audit,
               "Hold one passing case in this many to all three oracles; 0 for none (default 16)",
               0);
  flags.number(
      "--candidates", &o.search.candidates,
      "Run the most novel of this many draws for each case; 0 turns steering by coverage off", 0,
      10'000);
  flags.flag("!--no-mutants", o.search.mutate,
             "Generate only, and make no mutants of the corpus's cases");
  flags.flag(
      "!--no-screen", o.search.screens,
      "Run every case on the whole engine, and none at a cheaper stage that stands in for it");
  flags.list("--fail-on", o.fail_on,
             "Which new findings fail the run, of silent, corner, not-finite, error and precision "
             "(default: all)");
  flags.text("--night", o.night, "A label: runs that share it count as one night");
  flags.number("--recycle", &o.recycle, "Replace a worker after this many runs (default 100000)",
               1);
  o.add_out_flag(flags);
  o.add_corpus_flag(flags);
  o.add_marks_flag(flags);
}

}  // namespace gradfuzz::cli
