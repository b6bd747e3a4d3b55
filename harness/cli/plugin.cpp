#include "harness/plugin/plugin.h"

#include "harness/cli/commands.h"

namespace gradfuzz::cli {

void load_plugin(const Options& options) {
  if (!std::filesystem::is_regular_file(options.plugin))
    throw UsageError("--plugin: there is no file " + options.plugin);
  for (const std::string& dtype : options.dtypes) {
    if (dtype == "f64") continue;
    throw UsageError("--dtype: the ops of a plugin are sampled, which takes f64. To check one in " +
                     dtype + ", use gradfuzz.check in Python");
  }
  plugin::add_ops(options.engine_choices().front());
}

}  // namespace gradfuzz::cli
