#include "engines/protocol/fit.h"
#include "generators/program/generate.h"
#include "harness/campaign/campaign.h"
#include "harness/cli/commands.h"
#include "harness/store/files.h"
#include "harness/support/survey.h"

namespace gradfuzz::cli {
namespace {

struct GenOptions : OutputOptions, EngineOptions, GeneratorOptions, StoreOptions {};

constexpr uint64_t kDefaultGeneratedCases = 100;

ExitStatus gen(const GenOptions& options) {
  Policy policy = options.policy();
  const uint64_t seed = options.seed.value_or(1);
  const Shard shard = options.chosen_shard();
  std::unique_ptr<Engine> engine;
  if (options.names_an_engine()) {
    engine = make_engine(options.engine_choice());
    policy = within_types(policy, engine->info());
    const SupportSurvey survey(engine->info(), options.corpus_folder(), options.store_folder());
    policy = within_support(policy, survey.take(policy, *engine), engine->info());
    const Shortfall shortfall = shortfall_of(policy, engine->info());
    if (shortfall.is_total) throw EngineUnavailable(shortfall.text);
    if (!shortfall.text.empty()) warn(shortfall.text);
  }
  // Unless it is asked for more, it writes files of format version 1.
  policy.all_layouts = !options.sizes.empty() && (!engine || policy.all_layouts);
  policy.threads |= !engine;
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

}  // namespace

void add_gen(Flags& app) {
  auto [flags, o] = app.command("gen", "Write generated cases to --out, one file each", gen);
  o.add_engine_flags(flags);
  o.add_generator_flags(flags);
  o.add_out_flag(flags);
  o.add_corpus_flag(flags);
}

}  // namespace gradfuzz::cli
