#include "store/directory_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "store/format.h"

namespace holdfast {
namespace {

void link_new_claim(const std::string& claim, std::string_view owner) {
  const std::string draft = fmt::format("{}.{:x}.tmp", claim, random_bits());
  int cause = 0;
  try {
    write_file(draft, owner);
    if (link(draft.c_str(), claim.c_str()) != 0) cause = errno;
  } catch (const Error& error) {
    cause = error.cause();
  }
  unlink(draft.c_str());
  if (cause != 0 && !file_info(claim)) throw os_error("write", claim, cause);
}

}  // namespace

bool DirectoryStore::check_format() {
  const std::string text = read_file(root_ + "/format").value_or("");
  if (text.empty()) return false;
  check_store_format(text, root_);
  return format_known_ = true;
}

void DirectoryStore::prepare() {
  make_directories(root_, kPrivateDirectory);
  if (!check_format()) replace_file(root_ + "/format", store_format());
  for (const std::string& folder : {directory(Part::body), directory(Part::log)}) {
    make_directories(folder, kPrivateDirectory);
    if (access(folder.c_str(), W_OK) != 0) throw os_error("write in", folder);
  }
}

std::string DirectoryStore::directory(Part part) const {
  return root_ + (part == Part::log ? "/logs" : "/live");
}

std::string DirectoryStore::path(Part part, const std::string& name) const {
  return fmt::format("{}/{}.{}", directory(part), name, name_of(part));
}

void DirectoryStore::put(Part part, const std::string& name, std::string_view bytes) {
  if (part == Part::file && file_info(path(part, name))) return;
  // Nobody looks for a body until it has been written.
  (part == Part::body ? write_file : replace_file)(path(part, name), bytes);
}

Answer<std::optional<std::string>> DirectoryStore::get(Part part, const std::string& name,
                                                       Instant /*since*/) {
  try {
    if (!format_known_) check_format();
    auto bytes = read_file(path(part, name));
    // With the whole store away, as when it is not mounted, a missing file says nothing.
    if (!bytes && !file_info(directory(part))) throw os_error("read", directory(part), ENOENT);
    return bytes;
  } catch (const Error& error) {
    return Doubt{error.what(), error.cause()};
  }
}

Answer<std::string> DirectoryStore::claim(const Token& token, std::string_view owner,
                                          Instant /*since*/) {
  const std::string claim = path(Part::claim, token);
  try {
    if (link_last_claim(claim, owner)) return std::string{owner};
    if (auto holder = read_file(claim)) return std::move(*holder);
    link_new_claim(claim, owner);
    // Read it back whatever link() said: over NFS, it can fail and still have been made.
    Fd file = open_file(claim, O_RDONLY);
    last_owner_ = read_all(file.get(), claim);
    last_claim_ = std::move(file);
    return last_owner_;
  } catch (const Error& error) {
    return Doubt{error.what(), error.cause()};
  }
}

// Fails once the last name of that file has been removed.
bool DirectoryStore::link_last_claim(const std::string& claim, std::string_view owner) const {
  return last_claim_ && owner == last_owner_ &&
         linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", last_claim_.get()).c_str(), AT_FDCWD,
                claim.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

bool DirectoryStore::remove(Part part, const std::string& name) {
  return unlink(path(part, name).c_str()) == 0 || errno == ENOENT;
}

Strings DirectoryStore::list(Part part) {
  check_format();
  const std::string suffix = "." + name_of(part);
  Strings names;
  for (const auto& file : list_directory(directory(part))) {
    if (file.ends_with(suffix)) names.push_back(file.substr(0, file.size() - suffix.size()));
  }
  return names;
}

std::string DirectoryStore::read_log(const Token& token, std::optional<std::int64_t> offset,
                                     std::size_t most) {
  const std::string name = path(Part::log, token);
  const Fd log = (!shared() || fresh_file_info(name)) ? open_if_exists(name, O_RDONLY) : Fd{};
  if (!log) return "";
  const std::int64_t size = file_info(log.get()).size;
  const auto wanted = static_cast<std::int64_t>(most);
  const std::int64_t from = offset.value_or(std::max<std::int64_t>(0, size - wanted));
  return read_at(log.get(), name, from,
                 static_cast<std::size_t>(std::clamp<std::int64_t>(size - from, 0, wanted)));
}

}  // namespace holdfast
