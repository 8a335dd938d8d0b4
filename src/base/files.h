#pragma once

#include <sys/types.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"

// Files and descriptors. Every failure is an Error that names the path and the cause; only
// "there is no such file" is ever a value.
namespace holdfast {

// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

struct FileInfo {
  bool directory = false;
  bool regular = false;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::uint64_t inode = 0;

  bool operator==(const FileInfo&) const = default;
};

inline constexpr mode_t kPrivateFile = 0600;
inline constexpr mode_t kPrivateDirectory = 0700;
inline constexpr std::size_t kAnySize = std::numeric_limits<std::size_t>::max();

// Descriptors are close-on-exec.
Fd open_file(const std::string& path, int flags, mode_t mode = kPrivateFile);
// An empty Fd if there is no such file.
Fd open_if_exists(const std::string& path, int flags);

// Reads to the end. More than `limit` bytes is a usage error.
std::string read_all(int fd, const std::string& path, std::size_t limit = kAnySize);
std::optional<std::string> read_file(const std::string& path, std::size_t limit = kAnySize);
// The same for a file that the user wrote or named: any failure is a usage error.
std::optional<std::string> read_users_file(const std::string& path, std::size_t limit);
// Up to `size` bytes from `offset`.
std::string read_at(int fd, const std::string& path, std::int64_t offset, std::size_t size);

// Appends what can be read without waiting. True at the end of the input.
bool read_available(int fd, std::string& bytes);
// The end to read, and the end to write.
std::pair<Fd, Fd> open_pipe();

void write_all(int fd, const std::string& path, std::string_view bytes);
void write_file(const std::string& path, std::string_view bytes);
// Readers see the old content or the new, never a part. Not synced.
void replace_file(const std::string& path, std::string_view bytes);
// Puts a file's content, or a directory's entries, on disk.
void sync_path(const std::string& path);
// A file that is already gone is no error.
void remove_file(const std::string& path);

// Follows symbolic links.
std::optional<FileInfo> file_info(const std::string& path);
// The same, from the server of a network file system rather than from this machine's cache.
std::optional<FileInfo> fresh_file_info(const std::string& path);
FileInfo file_info(int fd);
// `mode` applies to the last directory only.
void make_directories(const std::string& path, mode_t mode = 0777);
// The names in a directory; none if it does not exist.
Strings list_directory(const std::string& path);

// `path` as seen from `directory`.
std::string path_from(std::string_view directory, std::string_view path);
// `path` from the root, with symbolic links resolved as far as it exists.
std::string real_path(const std::string& path);
std::string parent_of(std::string_view path);

}  // namespace holdfast
