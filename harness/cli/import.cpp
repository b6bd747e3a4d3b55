#include "harness/cli/commands.h"
#include "harness/cli/importer.h"

namespace gradfuzz::cli {
namespace {

struct ImportOptions : OutputOptions {
  std::vector<std::string> paths;
  std::string inputs;
  std::string weights;
  bool penalty = false;
  std::string out;
  std::vector<std::string> pythons;
};

ExitStatus import_model(const ImportOptions& options) {
  if (options.pythons.size() > 1) throw UsageError("--python: it is given twice");
  const std::filesystem::path program = options.paths[0];
  const std::filesystem::path file = options.out.empty()
                                         ? program.filename().replace_extension(".json")
                                         : std::filesystem::path(options.out);
  if (file.extension() != ".json")
    throw UsageError(
        fmt::format("--out: \"{}\" must name the case file, ending in .json", options.out));

  const auto worker = make_worker({.hello = {kEagerPyTorch, "cpu"},
                                   .python = options.pythons.empty() ? "" : options.pythons[0]});
  Imported imported =
      import_program({program, options.inputs, options.weights, options.penalty}, *worker);
  const size_t statements = imported.model.statements.size();
  const size_t inputs = imported.model.inputs.size();
  const std::filesystem::path tensors = save_model(std::move(imported.model), file);

  std::string text = fmt::format("Wrote {} statements on {} tensors to {} and {}\n", statements,
                                 inputs, file.string(), tensors.string());
  for (const std::string& note : imported.notes) text += "    " + note + "\n";
  print_result(options,
               {{"case", file.string()},
                {"tensor_file", tensors.string()},
                {"statements", statements},
                {"notes", imported.notes}},
               printable(text));
  return kFine;
}

}  // namespace

void add_import(Flags& app) {
  auto [flags, o] = app.command("import", "Turn a torch.export program into a case", import_model);
  flags.arguments("MODEL", o.paths, "A .pt2 file that you trust", 1);
  flags.text("--inputs", o.inputs,
             "Its inputs, as .npz or safetensors (default: its example inputs)");
  flags.text("--weights", o.weights, "Weights to use in place of its own, as .npz or safetensors");
  flags.flag("--penalty", o.penalty, "Also ask for the gradient of a gradient penalty");
  flags.text("--out", o.out, "The case file to write");
  flags.repeated("--python", o.pythons, "An interpreter that has PyTorch");
}

}  // namespace gradfuzz::cli
