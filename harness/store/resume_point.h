#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <vector>

namespace gradfuzz {

/// How far a campaign has come, in programs of its shard.
struct Place {
  uint64_t next = 0;
  /// Those before `next` that were begun and not finished.
  std::vector<uint64_t> pending;
};

/// A run's Place in a mapped file, which costs nothing to keep exact, and outlives a killed
/// process. The file is locked for as long as its run lives.
class ResumePoint {
 public:
  /// Throws std::system_error.
  ResumePoint(std::filesystem::path file, const Place& start, int jobs);
  /// Removes the file, unless it knows more than the database does.
  ~ResumePoint();
  ResumePoint(const ResumePoint&) = delete;
  ResumePoint& operator=(const ResumePoint&) = delete;

  static bool is_live(const std::filesystem::path& file);
  static std::optional<Place> read(const std::filesystem::path& file);

  // The caller keeps these from running at once.
  uint64_t next() const { return cells_[0]; }
  /// Each gives the job a program, and returns it.
  uint64_t take_next(int job);
  std::optional<uint64_t> take_pending(int job);
  void finish(int job) { cells_[1 + job] = 0; }
  bool has_pending() const;
  void note_recorded(uint64_t next) { recorded_ = next; }

 private:
  std::filesystem::path file_;
  int descriptor_ = -1;
  int jobs_;
  /// `next`, and then for each job and each inherited program 0, or its position plus 1.
  std::span<volatile uint64_t> cells_;
  uint64_t recorded_;
};

}  // namespace gradfuzz
