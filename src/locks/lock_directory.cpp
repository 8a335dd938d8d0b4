#include "locks/lock_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <unordered_set>

#include "base/error.h"
#include "base/files.h"
#include "base/host.h"

namespace holdfast {
namespace {

constexpr mode_t kReadableByAll = 0644;
constexpr Duration kGuardPatience = 30s;
constexpr std::size_t kSuffixDigits = 8;

struct Place {
  std::string directory;
  std::string prefix;
};

Place place_of(const RunOptions& options, const std::string& default_directory) {
  return {options.lock_dir.value_or(default_directory),
          options.lock_file_prefix.value_or(std::string{kDefaultLockFilePrefix})};
}

std::string identity_of(const FileInfo& info) {
  return fmt::format("{}:{}", info.inode, info.modified_ns);
}

bool try_flock(int fd, int operation, const std::string& path) {
  if (flock(fd, operation | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  throw os_error("lock", path);
}

// Lets one process of this host at a time look and then write, so that of several exactly one wins.
Fd guard(const std::string& directory) {
  Fd fd = open_file(directory, O_RDONLY | O_DIRECTORY);
  const Instant deadline = steady_now() + kGuardPatience;
  while (!try_flock(fd.get(), LOCK_EX, directory)) {
    if (steady_now() > deadline) {
      throw broken_error("cannot lock {}: another process has had it for {}; is one stopped?",
                         directory, format_duration(kGuardPatience));
    }
    std::this_thread::sleep_for(500us);
  }
  return fd;
}

// The pid in a name that is <prefix><pid> or <prefix><pid>-<suffix>; else nothing.
std::optional<std::string_view> pid_in(std::string_view file, const Place& place) {
  file.remove_prefix(place.prefix.size());
  const std::string_view pid = take_until(file, '-');
  if (!parse_integer(pid) || (!file.empty() && file.size() != kSuffixDigits)) return std::nullopt;
  return pid;
}

// An orphan is deleted only if it is plainly a lock file, since the prefix may match other files.
bool is_lock_file(std::string_view file, const Place& place, int fd, const std::string& path) {
  const auto pid = pid_in(file, place);
  if (!pid) return false;
  const std::string start = read_at(fd, path, 0, 32);
  std::string_view rest = start;
  const std::string_view first_line = take_line(rest);
  if (place.prefix.empty()) return first_line == *pid;
  return start.empty() || parse_integer(first_line);
}

enum class Orphans : std::uint8_t { keep, remove };

struct LiveFile {
  std::string identity;
  ForeignLock lock;
};

std::optional<LiveFile> read_if_live(const Place& place, const std::string& file, Orphans orphans) {
  const std::string path = path_from(place.directory, file);
  const auto kind = file_info(path);
  if (!kind || !kind->regular) return std::nullopt;
  const Fd fd = open_if_exists(path, O_RDONLY);
  if (!fd) return std::nullopt;
  if (try_flock(fd.get(), LOCK_SH, path)) {
    // An orphan that cannot be deleted holds nothing all the same.
    if (orphans == Orphans::remove && is_lock_file(file, place, fd.get(), path)) {
      unlink(path.c_str());
    }
    return std::nullopt;
  }
  const FileInfo info = file_info(fd.get());
  const std::string text = read_all(fd.get(), path);
  std::string_view rest = text;
  ForeignLock lock{.path = path,
                   .pid = std::string{take_line(rest)},
                   .since = Time{Duration{info.modified_ns / 1000}}};
  while (!rest.empty()) lock.names.emplace_back(take_line(rest));
  return LiveFile{identity_of(info), std::move(lock)};
}

using Paths = std::unordered_set<std::string>;

std::vector<LiveFile> live_files(const Place& place, Orphans orphans, const Paths& except) {
  std::vector<LiveFile> files;
  for (const auto& file : list_directory(place.directory)) {
    if (!file.starts_with(place.prefix) || (place.prefix.empty() && !pid_in(file, place))) continue;
    if (except.contains(path_from(place.directory, file))) continue;
    if (auto live = read_if_live(place, file, orphans)) files.push_back(std::move(*live));
  }
  return files;
}

// Deletes the file only if it is still the one meant: its name may have been taken again.
void remove_if_same(const std::string& path, const std::string& identity) {
  const auto info = file_info(path);
  if (info && identity_of(*info) == identity) unlink(path.c_str());
}

class HeldFile final : public LockFile {
 public:
  HeldFile(const Place& place, const Strings& names, Paths& own) : own_(own) {
    const std::string plain = path_from(place.directory, place.prefix + std::to_string(getpid()));
    // The plain name is taken by another run of this process, or by the same pid on another host.
    for (std::string path = plain; !create(path);) {
      path = fmt::format("{}-{:08x}", plain, static_cast<std::uint32_t>(random_bits()));
    }
    write_all(fd_.get(), path_, fmt::format("{}\n{}", getpid(), join(names, "\n")));
    identity_ = identity_of(file_info(fd_.get()));
    own_.insert(path_);
  }
  HeldFile(const HeldFile&) = delete;
  HeldFile& operator=(const HeldFile&) = delete;
  ~HeldFile() override {
    if (!path_.empty()) own_.erase(path_);
  }

  void inherit(std::vector<LiveFile> earlier) { earlier_ = std::move(earlier); }

  [[nodiscard]] Strings identities() const override {
    Strings all{identity_};
    for (const LiveFile& file : earlier_) all.push_back(file.identity);
    return all;
  }
  [[nodiscard]] int descriptor() const override { return fd_.get(); }

  void remove() override {
    own_.erase(path_);
    remove_if_same(std::exchange(path_, ""), identity_);
    for (const LiveFile& file : earlier_) remove_if_same(file.lock.path, file.identity);
  }

 private:
  bool create(const std::string& path) {
    path_ = path;
    fd_ = Fd{open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kReadableByAll)};
    if (!fd_ && errno == EEXIST) return false;
    if (!fd_) throw os_error("write the lock file", path);
    // Whatever the umask: a lock file that others cannot read stops them all.
    fchmod(fd_.get(), kReadableByAll);
    if (flock(fd_.get(), LOCK_EX) != 0) throw os_error("lock", path);
    // Until it was locked it looked like an orphan, and may have been deleted as one.
    const auto named = file_info(path);
    return named && named->inode == file_info(fd_.get()).inode;
  }

  Paths& own_;
  std::string path_;
  Fd fd_;
  std::string identity_;
  std::vector<LiveFile> earlier_;
};

// Takes the run's own files out of `files` and returns them.
std::vector<LiveFile> take_own(std::vector<LiveFile>& files, const Strings& identities) {
  const auto own = std::ranges::partition(files, [&](const LiveFile& file) {
    return std::ranges::count(identities, file.identity) == 0;
  });
  std::vector<LiveFile> taken{std::move_iterator{own.begin()}, std::move_iterator{own.end()}};
  files.erase(own.begin(), own.end());
  return taken;
}

std::optional<ForeignLock> first_overlap(std::vector<LiveFile>& files, const Strings& names) {
  if (files.empty()) return std::nullopt;
  const std::unordered_set<std::string_view> wanted{names.begin(), names.end()};
  for (auto& [identity, lock] : files) {
    std::erase_if(lock.names, [&](const std::string& name) { return !wanted.contains(name); });
    if (!lock.names.empty()) return std::move(lock);
  }
  return std::nullopt;
}

}  // namespace

std::variant<std::unique_ptr<LockFile>, ForeignLock> LockDirectory::take(const Run& run,
                                                                         const Strings& names) {
  const Place place = place_of(run.options, default_directory_);
  make_directories(place.directory);
  const Fd guarded = guard(place.directory);

  auto files = live_files(place, Orphans::remove, own_);
  auto earlier = take_own(files, run.lock_files);
  if (auto conflict = first_overlap(files, names)) return std::move(*conflict);

  // The guard binds neither XDMoD nor other hosts. So look again, now that they can see our file.
  allow_descriptors(own_.size() + 1);
  auto held = std::make_unique<HeldFile>(place, names, own_);
  files = live_files(place, Orphans::keep, own_);
  take_own(files, run.lock_files);
  if (auto conflict = first_overlap(files, names)) {
    held->remove();
    return std::move(*conflict);
  }
  held->inherit(std::move(earlier));
  return held;
}

std::vector<ForeignLock> LockDirectory::live(const RunOptions& options) const {
  auto files = live_files(place_of(options, default_directory_), Orphans::keep, {});
  std::vector<ForeignLock> locks;
  locks.reserve(files.size());
  for (LiveFile& file : files) locks.push_back(std::move(file.lock));
  return locks;
}

}  // namespace holdfast
