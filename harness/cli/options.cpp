#include "harness/cli/options.h"

#include <charconv>
#include <map>

#include "engines/process/installation.h"
#include "harness/store/files.h"

namespace gradfuzz::cli {

double parse_duration(const char* option, const std::string& text) {
  static const std::map<std::string, double> units = {{"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}};
  double number = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  const auto unit = units.find(end);
  if (unit == units.end() || !(number > 0) || number * unit->second > 1e8) {
    throw UsageError(
        fmt::format("{}: \"{}\" is not a duration such as 90s, 20m or 8h", option, text));
  }
  return number * unit->second;
}

std::filesystem::path single_case_file(const std::string& path) {
  const std::vector<std::filesystem::path> files = case_files({path});
  if (files.size() > 1)
    throw UsageError(fmt::format("{} holds {} cases; name one", path, files.size()));
  return files[0];
}

void GeneratorOptions::add_generator_flags(Flags& flags) {
  add_dtype_flag(flags);
  flags.number("--statements", &statements, "Straight-line programs of this many drawn ops", 1,
               2000);
  flags.number("--cases", &cases, "How many cases to generate", 1);
  flags.number("--value-sets", &value_sets,
               "Cases for each program (default 1, and 16 for an engine that compiles)", 1, 10'000);
  flags.number("--seed", &seed, "The seed (default: one more than the store's last, or 1)", 0);
  flags.text("--shard", shard, "I/N: only every Nth program, from program I on");
  add_ops_flag(flags);
}

void GeneratorOptions::add_dtype_flag(Flags& flags) {
  flags.list("--dtype", dtypes,
             "The types, of f64, f32, f16 and bf16; with several, some programs cast (default f64, "
             "or on a device without it the types that it has)");
}

void GeneratorOptions::add_ops_flag(Flags& flags) {
  flags.list("--ops", ops, "Only these ops, besides the glue that a program needs");
}

Policy GeneratorOptions::policy() const {
  Policy chosen;
  std::set<DType> types;
  for (const std::string& name : dtypes) {
    const DType dtype = dtype_named(name).value_or(DType::kBool);
    if (!is_real(dtype))
      throw UsageError(fmt::format("--dtype: \"{}\" is not f64, f32, f16 or bf16", name));
    types.insert(dtype);
  }
  chosen.dtypes_are_chosen = !types.empty();
  if (!types.empty()) chosen.dtypes.assign(types.begin(), types.end());
  chosen.statements = statements;
  std::vector<const Op*> kept;
  for (const std::string& op : ops) {
    kept.push_back(find_op(op));
    if (kept.back() == nullptr)
      throw UsageError(fmt::format("--ops: there is no op \"{}\"; `gradfuzz ops` lists them", op));
  }
  if (!kept.empty()) chosen.restrict_to(kept);
  return chosen;
}

Shard GeneratorOptions::chosen_shard() const {
  const size_t slash = shard.find('/');
  const auto index = whole_number(shard.substr(0, slash));
  const auto count =
      slash == std::string::npos ? std::nullopt : whole_number(shard.substr(slash + 1));
  if (!index || !count || *count == 0 || *index > *count) {
    throw UsageError(
        fmt::format("--shard: \"{}\" is not I/N with I from 0 to N-1, or from 1 to N", shard));
  }
  return {*index % *count, *count};
}

void StoreOptions::add_out_flag(Flags& flags) {
  flags.text("--out", out, "Where to write (default gradfuzz-out)");
}

void StoreOptions::add_marks_flag(Flags& flags, bool must_exist) {
  flags.text("--marks", marks, "The file of marks on findings (default: marks.txt in the store)");
  flags.before_run([=, this] {
    if (must_exist && !marks.empty() && !std::filesystem::exists(marks))
      throw UsageError(fmt::format("--marks: there is no file {}", marks));
  });
}

void StoreOptions::add_corpus_flag(Flags& flags) {
  flags.text("--corpus", corpus,
             "The folder of known findings (default: the one that comes with gradfuzz)");
}

std::filesystem::path StoreOptions::marks_file() const {
  return marks.empty() ? std::filesystem::path(store_folder()) / "marks.txt"
                       : std::filesystem::path(marks);
}

std::filesystem::path StoreOptions::corpus_folder() const {
  return corpus.empty() ? std::filesystem::weakly_canonical(share_folder() / "corpus")
                        : std::filesystem::path(corpus);
}

}  // namespace gradfuzz::cli
