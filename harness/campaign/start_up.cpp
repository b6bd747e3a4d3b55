#include <fmt/format.h>

#include <algorithm>

#include "engines/process/scaled_timeout.h"
#include "harness/campaign/run_state.h"
#include "harness/report/report.h"
#include "harness/store/files.h"
#include "harness/support/survey.h"
#include "ops/rewrites/types.h"

namespace gradfuzz {
namespace {

/// Bytes of a worker's memory, for each element of a large case's largest tensor.
constexpr uint64_t kMemoryPerElement = 256;

void open_journal(RunState& run, const EngineInfo& engine, Policy supported) {
  const std::scoped_lock lock(run.mutex);
  Summary& summary = run.summary;
  summary.engine = engine;
  run.steering.emplace(std::move(supported), run.campaign.search, run.corpus, engine);
  summary.coverage.expect(run.steering->policy());
  run.value_sets = run.campaign.value_sets.value_or(value_sets_for(engine));
  Journal& journal = run.journal.emplace(run.store, engine, run.campaign.order, run.value_sets);
  run.triage.emplace(run);
  summary.seed = journal.seed();
  summary.night = journal.night();
  if (journal.resumes()) summary.resumed_at = journal.resume_point().next() * run.value_sets;
  summary.has_begun = true;
  run.campaign.on_progress(summary);
}

/// The share of the engine's limit that a question of start-up may take: no more than the whole
/// budget. One that is given up decides nothing.
double patience_of(const Campaign& campaign, const EngineInfo& engine) {
  if (!campaign.order.seconds || engine.compiles) return 1;
  return std::clamp(*campaign.order.seconds / campaign.timeout, kShortWaitShare, 1.0);
}

/// Generated cases seldom land on a kink, so the corpus's are asked, where that costs little.
void note_kinks(RunState& run, const Runner& runner) {
  const std::filesystem::path folder = run.corpus.folder() / "kinks";
  if (runner.engine().info().compiles || !std::filesystem::exists(folder)) return;
  const ScaledTimeout patience(runner.engine(), patience_of(run.campaign, runner.engine().info()));
  for (const std::filesystem::path& file : case_files({folder})) {
    const Case c = load_case(file);
    if (run.steering->policy().ops[c.statements.at(0).op->index].weight == 0) continue;
    const Verdict verdict = runner.judge(c, Effort::kQuick);
    const std::scoped_lock lock(run.mutex);
    run.summary.note_kink(verdict);
  }
}

}  // namespace

void start_up(RunState& run, const Runner& runner) {
  const EngineInfo& engine = runner.engine().info();
  const Policy policy = within_types(run.campaign.policy, engine);
  if (policy.dtypes != run.campaign.policy.dtypes) {
    run.notice(fmt::format("{} is fuzzed in the types that it has: {}", describe(engine),
                           names_of(policy.dtypes)));
  }
  const SupportSurvey survey(engine, run.corpus.folder(), run.store.folder());
  if (!survey.is_on_record()) run.notice(fmt::format("probing what {} supports", describe(engine)));
  const Support support = survey.take(policy, runner.engine(), patience_of(run.campaign, engine));
  support.save(run.store.folder());
  Policy supported = within_support(policy, support, engine);
  supported.most_large_elements =
      std::min(supported.most_large_elements,
               static_cast<int64_t>(runner.engine().memory_limit() / kMemoryPerElement));
  const Shortfall shortfall = shortfall_of(supported, engine);
  // If the ops were there before, their loss is a finding, which the campaign has to report.
  if (shortfall.is_total && survey.losses(policy, runner.engine(), support).empty())
    throw EngineUnavailable(shortfall.text);
  if (!shortfall.text.empty()) run.notice(shortfall.text);
  open_journal(run, engine, std::move(supported));
  run.triage->replay_stored(runner);
  for (Occurrence& loss : survey.losses(policy, runner.engine(), support))
    run.triage->record(runner, std::move(loss));
  note_kinks(run, runner);
}

}  // namespace gradfuzz
