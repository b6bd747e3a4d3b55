#include "harness/cli/flags.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <sstream>

namespace gradfuzz::cli {

std::optional<uint64_t> whole_number(std::string_view text) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

Flags Flags::command(const char* name, const char* help, OutputOptions& options,
                     std::function<ExitStatus()> run) {
  const auto own = std::make_shared<Invocation>(Invocation{options, std::move(run)});
  CLI::App& added = *app_.add_subcommand(name, help)->footer("");
  added.preparse_callback([own, &chosen = chosen_](size_t) { chosen = own.get(); });
  added.add_flag("--json", options.json,
                 "Print one JSON object, and nothing else, on standard output");
  return {added, chosen_, own.get()};
}

void Flags::hide() { app_.group(""); }

void Flags::flag(const char* name, bool& value, const char* help, const char* excludes) {
  CLI::Option* added = app_.add_flag(name, value, help);
  if (excludes != nullptr) added->excludes(app_.get_option(excludes));
}

void Flags::text(const char* name, std::string& value, const char* help, bool required) {
  app_.add_option(name, value, help)->required(required);
}

void Flags::number(const char* name, Number value, const char* help, uint64_t least,
                   uint64_t most) {
  // CLI11 by itself would wrap a negative number around, and read a leading zero as octal.
  const auto normalize = [=](std::string& text) {
    const std::optional<uint64_t> number = whole_number(text);
    if (!number || *number < least || *number > most)
      return fmt::format("\"{}\" is not a whole number from {} to {}", text, least, most);
    text = std::to_string(*number);
    return std::string();
  };
  std::visit([&](auto* target) { return app_.add_option(name, *target, help); }, value)
      ->transform(CLI::Validator(normalize, ""));
}

void Flags::list(const char* name, Texts& values, const char* help) {
  const auto split = [name, &values](const Texts& given) {
    for (std::string text : given) {
      std::ranges::replace(text, ',', ' ');
      std::istringstream words(text);
      for (std::string word; words >> word;) values.push_back(word);
    }
    if (values.empty()) throw CLI::ValidationError(name, "its list is empty");
  };
  app_.add_option_function<Texts>(name, split, help);
}

void Flags::repeated(const char* name, Texts& values, const char* help, char delimiter) {
  app_.add_option(name, values, help)->allow_extra_args(false)->delimiter(delimiter);
}

void Flags::arguments(const char* name, Texts& values, const char* help, std::optional<int> count) {
  CLI::Option* added = app_.add_option(name, values, help)->required();
  if (count) added->expected(*count);
}

Flags Flags::one_of(const char* title) {
  return {*app_.add_option_group(title)->require_option(1), chosen_, own_};
}

}  // namespace gradfuzz::cli
