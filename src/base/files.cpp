#include "base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <tuple>

#include "base/error.h"
#include "base/host.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

FileInfo to_info(const struct stat& status) {
  return {.directory = S_ISDIR(status.st_mode),
          .regular = S_ISREG(status.st_mode),
          .size = status.st_size,
          .modified_ns = (status.st_mtim.tv_sec * 1'000'000'000) + status.st_mtim.tv_nsec,
          .inode = status.st_ino};
}

std::string_view without_final_slashes(std::string_view path) {
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

Fd open_file(const std::string& path, int flags, mode_t mode) {
  Fd fd{open(path.c_str(), flags | O_CLOEXEC, mode)};
  if (!fd) throw os_error((flags & O_CREAT) != 0 ? "write" : "open", path);
  return fd;
}

Fd open_if_exists(const std::string& path, int flags) {
  Fd fd{open(path.c_str(), flags | O_CLOEXEC)};
  if (!fd && errno != ENOENT) throw os_error("read", path);
  return fd;
}

std::string read_all(int fd, const std::string& path, std::size_t limit) {
  const auto too_large = [&] {
    return usage_error("{} is larger than the limit of {} MiB", path, limit >> 20U);
  };
  if (limit != kAnySize && std::cmp_greater(file_info(fd).size, limit)) throw too_large();
  std::string bytes;
  std::array<char, 16384> block;
  while (const ssize_t count = read(fd, block.data(), block.size())) {
    if (count < 0) throw os_error("read", path);
    bytes.append(block.data(), static_cast<std::size_t>(count));
    if (bytes.size() > limit) throw too_large();
  }
  return bytes;
}

std::optional<std::string> read_file(const std::string& path, std::size_t limit) {
  const Fd fd = open_if_exists(path, O_RDONLY);
  if (!fd) return std::nullopt;
  return read_all(fd.get(), path, limit);
}

std::optional<std::string> read_users_file(const std::string& path, std::size_t limit) {
  try {
    return read_file(path, limit);
  } catch (const Error& error) {
    throw usage_error("{}", error.what());
  }
}

std::string read_at(int fd, const std::string& path, std::int64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  const ssize_t count = pread(fd, bytes.data(), size, offset);
  if (count < 0) throw os_error("read", path);
  bytes.resize(static_cast<std::size_t>(count));
  return bytes;
}

bool read_available(int fd, std::string& bytes) {
  std::array<char, 4096> block{};
  for (pollfd source{fd, POLLIN}; poll(&source, 1, 0) > 0;) {
    const ssize_t count = read(fd, block.data(), block.size());
    if (count <= 0) return true;
    bytes.append(block.data(), static_cast<std::size_t>(count));
  }
  return false;
}

std::pair<Fd, Fd> open_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw os_error("open", "a pipe");
  return {Fd{ends[0]}, Fd{ends[1]}};
}

void write_all(int fd, const std::string& path, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count < 0) throw os_error("write", path);
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void write_file(const std::string& path, std::string_view bytes) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_TRUNC).get(), path, bytes);
}

void replace_file(const std::string& path, std::string_view bytes) {
  const std::string draft = fmt::format("{}.{}.tmp", path, getpid());
  try {
    write_file(draft, bytes);
    if (std::rename(draft.c_str(), path.c_str()) != 0) throw os_error("rename", draft);
  } catch (const Error& error) {
    unlink(draft.c_str());
    throw os_error("write", path, error.cause());
  }
}

void sync_path(const std::string& path) {
  if (fsync(open_file(path, O_RDONLY).get()) != 0) throw os_error("sync", path);
}

void remove_file(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT) throw os_error("remove", path);
}

std::optional<FileInfo> file_info(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) return to_info(status);
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  throw os_error("look at", path);
}

std::optional<FileInfo> fresh_file_info(const std::string& path) {
  struct statx refreshed{};
  if (statx(AT_FDCWD, path.c_str(), AT_STATX_FORCE_SYNC, STATX_SIZE, &refreshed) != 0 &&
      errno == ENOENT) {
    // "No such file" is remembered until its directory, which may be just as new, is read again.
    const std::string parent = parent_of(path);
    const auto above = parent == path ? std::nullopt : fresh_file_info(parent);
    if (!above || !above->directory || !on_network_file_system(parent)) return file_info(path);
    if (access(parent.c_str(), R_OK) == 0) list_directory(parent);
    // FUSE forgets it only for a call that would make the file. No directory can be linked.
    std::ignore = link("/", path.c_str());
  }
  return file_info(path);
}

FileInfo file_info(int fd) {
  struct stat status{};
  if (fstat(fd, &status) != 0) throw os_error("look at", "an open file");
  return to_info(status);
}

void make_directories(const std::string& path, mode_t mode) {
  const auto info = file_info(path);
  if (info && info->directory) return;
  if (info) throw os_error("make the directory", path, ENOTDIR);
  if (const std::string parent = parent_of(path); !file_info(parent) && parent != path) {
    make_directories(parent);
  }
  if (mkdir(path.c_str(), mode) != 0 && errno != EEXIST) throw os_error("make the directory", path);
}

Strings list_directory(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory{opendir(path.c_str()), closedir};
  Strings names;
  while (directory) {
    errno = 0;
    const dirent* entry = readdir(directory.get());
    if (entry == nullptr) break;
    if (const std::string_view name = entry->d_name; name != "." && name != "..") {
      names.emplace_back(name);
    }
  }
  if (errno != 0 && errno != ENOENT) throw os_error("list", path);
  return names;
}

std::string path_from(std::string_view directory, std::string_view path) {
  if (path.starts_with('/') || directory == ".") return std::string{path};
  return std::string{directory}.append(directory.ends_with('/') ? "" : "/").append(path);
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) throw os_error("look at", path, error.value());
  return std::string{without_final_slashes(resolved.native())};
}

std::string parent_of(std::string_view path) {
  const std::size_t slash = without_final_slashes(path).rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string{path.substr(0, std::max<std::size_t>(slash, 1))};
}

}  // namespace holdfast
