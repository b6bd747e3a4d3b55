#include "harness/cli/options.h"

#include <algorithm>

#include "engines/process/installation.h"
#include "harness/cli/streams.h"
#include "harness/plugin/plugin.h"
#include "harness/store/files.h"

namespace gradfuzz::cli {
namespace {

/// A second spelling of a name is dropped. A list of plain names stays as it is, repeats and all,
/// because stores hold it so in the recipes of unfinished runs.
Flags::Texts respelled(const Flags::Texts& typed, std::string (*plain)(const std::string&)) {
  Flags::Texts names;
  for (const std::string& text : typed) {
    const std::string name = plain(text);
    if (name == text || std::ranges::count(typed, name) + std::ranges::count(names, name) == 0)
      names.push_back(name);
  }
  return names;
}

}  // namespace

std::filesystem::path single_case_file(const std::string& path) {
  const std::vector<std::filesystem::path> files = case_files({path});
  if (files.size() > 1)
    throw UsageError(fmt::format("{} holds {} cases; name one", path, files.size()));
  return files[0];
}

void GeneratorOptions::add_generator_flags(Flags& flags) {
  add_dtype_flag(flags);
  flags.list(
      "--size", sizes,
      "The sizes, of small and large (default: both for fuzz, with about a third of the time "
      "on large ones, and small for gen)");
  flags.number("--statements", &statements, "Straight-line programs of this many drawn ops", 1,
               2000);
  flags.number("--cases", &cases, "How many cases to generate", 1);
  flags.number("--value-sets", &value_sets,
               "Cases for each program (default 1, and up to 16 for an engine that compiles)", 1,
               10'000);
  flags.number("--seed", &seed, "The seed (default: one more than the store's last, or 1)", 0);
  flags.text("--shard", shard, "I/N: only every Nth program, from program I on");
  add_ops_flag(flags);
}

void GeneratorOptions::add_dtype_flag(Flags& flags) {
  flags.list("--dtype", dtypes,
             "The types, of f64, f32, f16, bf16, c128 and c64; with several, some programs cast "
             "(default f64, "
             "or the types of a plugin's ops, or on a device without f64 the types that it has)");
}

void GeneratorOptions::add_ops_flag(Flags& flags) {
  flags.list("--ops", ops, "Only these ops, besides the glue that a program needs");
}

std::vector<std::string> GeneratorOptions::dtype_names() const {
  return respelled(dtypes, [](const std::string& text) {
    return std::string(name_of(parse_floating_type("--dtype", text)));
  });
}

std::vector<std::string> GeneratorOptions::op_names() const {
  return respelled(ops, [](const std::string& text) { return parse_op("--ops", text).name; });
}

Policy GeneratorOptions::policy(bool large_by_default) const {
  Policy chosen;
  for (const std::string& size : sizes) {
    if (size != "small" && size != "large")
      throw UsageError(fmt::format("--size: {} is not one of small, large", compact(size)));
  }
  const auto names = [&](const char* size) { return std::ranges::count(sizes, size) > 0; };
  chosen.want_sizes(sizes.empty() || names("small"),
                    sizes.empty() ? large_by_default : names("large"));
  std::set<DType> types;
  for (const std::string& name : dtypes) types.insert(parse_floating_type("--dtype", name));
  chosen.dtypes_are_chosen = !types.empty();
  if (!types.empty()) chosen.dtypes.assign(types.begin(), types.end());
  chosen.statements = statements;
  std::vector<const Op*> kept;
  kept.reserve(ops.size());
  for (const std::string& name : ops) kept.push_back(&parse_op("--ops", name));
  chosen.ops_are_chosen = !kept.empty();
  if (!kept.empty()) chosen.restrict_to(kept);
  for (const std::string& line : plugin::suit(chosen)) tell(fmt::format("gradfuzz: {}\n", line));
  return chosen;
}

Shard GeneratorOptions::chosen_shard() const {
  const size_t slash = shard.find('/');
  const auto index = whole_number(shard.substr(0, slash));
  const uint64_t count =
      slash == std::string::npos ? 0 : whole_number(shard.substr(slash + 1)).value_or(0);
  if (!index || count == 0 || *index > count) {
    throw UsageError(
        fmt::format("--shard: \"{}\" is not I/N with I from 0 to N-1, or from 1 to N", shard));
  }
  return {*index % count, count};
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
