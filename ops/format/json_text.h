#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gradfuzz {

/// Writes JSON straight to text. A case goes to a worker some thousand times a second, and building
/// a tree for each would cost as much as the engine's own work.
class JsonText {
 public:
  JsonText() { text_.reserve(4096); }

  /// The name must need no escapes.
  JsonText& key(std::string_view name);
  void text(std::string_view value);
  void integer(int64_t value);
  /// With a point even in 1.0, and as `real_to_json` has it where JSON has no such number.
  void real(double value);
  /// A value that is JSON already.
  void raw(std::string_view json);

  template <class Fields>
  void object(Fields&& write_fields) {
    open('{');
    write_fields();
    close('}');
  }

  template <class Items, class Write>
  void list(const Items& items, Write&& write) {
    open('[');
    for (const auto& item : items) write(item);
    close(']');
  }

  std::string take() { return std::move(text_); }

 private:
  void separate() {
    if (follows_value_) text_ += ',';
    follows_value_ = true;
  }
  void open(char bracket) {
    separate();
    text_ += bracket;
    follows_value_ = false;
  }
  void close(char bracket) {
    text_ += bracket;
    follows_value_ = true;
  }

  std::string text_;
  bool follows_value_ = false;
};

}  // namespace gradfuzz
