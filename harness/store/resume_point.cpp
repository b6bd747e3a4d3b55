#include "harness/store/resume_point.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace gradfuzz {

ResumePoint::ResumePoint(std::filesystem::path file, const Place& start, int jobs)
    : file_(std::move(file)), jobs_(jobs), recorded_(start.next) {
  std::filesystem::create_directories(file_.parent_path());
  std::vector<uint64_t> cells(1 + jobs);
  cells[0] = start.next;
  for (const uint64_t position : start.pending) cells.push_back(position + 1);
  const size_t bytes = cells.size() * sizeof(uint64_t);
  descriptor_ = open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  flock(descriptor_, LOCK_EX);
  // Written first, so that a full disk shows here, and not as a fault in the mapping.
  const bool written = write(descriptor_, cells.data(), bytes) == static_cast<ssize_t>(bytes);
  void* start_of_map =
      written ? mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0)
              : MAP_FAILED;
  if (start_of_map == MAP_FAILED) {
    const int cause = errno;
    close(descriptor_);
    throw std::system_error(cause, std::generic_category(), "cannot write " + file_.string());
  }
  cells_ = {static_cast<uint64_t*>(start_of_map), cells.size()};
}

ResumePoint::~ResumePoint() {
  if (next() == recorded_ && !has_pending()) unlink(file_.c_str());
  munmap(const_cast<uint64_t*>(cells_.data()), cells_.size_bytes());
  close(descriptor_);
}

bool ResumePoint::is_live(const std::filesystem::path& file) {
  const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const bool is_locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(descriptor);
  return is_locked;
}

std::optional<Place> ResumePoint::read(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  const auto take = [&](uint64_t& cell) {
    return static_cast<bool>(stream.read(reinterpret_cast<char*>(&cell), sizeof cell));
  };
  Place place;
  if (!take(place.next)) return std::nullopt;
  for (uint64_t cell = 0; take(cell);) {
    // A kill may come between any two stores, so a program can be here twice, or be `next` still.
    if (cell > 0 && cell <= place.next && std::ranges::count(place.pending, cell - 1) == 0)
      place.pending.push_back(cell - 1);
  }
  return place;
}

uint64_t ResumePoint::take_next(int job) {
  const uint64_t position = next();
  cells_[1 + job] = position + 1;
  cells_[0] = position + 1;
  return position;
}

std::optional<uint64_t> ResumePoint::take_pending(int job) {
  for (volatile uint64_t& cell : cells_.subspan(1 + jobs_)) {
    const uint64_t held = cell;
    if (held == 0) continue;
    cells_[1 + job] = held;
    cell = 0;
    return held - 1;
  }
  return std::nullopt;
}

bool ResumePoint::has_pending() const {
  return std::ranges::any_of(cells_.subspan(1), [](uint64_t cell) { return cell != 0; });
}

}  // namespace gradfuzz
