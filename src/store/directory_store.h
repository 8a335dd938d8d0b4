#pragma once

#include <string>

#include "base/files.h"
#include "ports/job_store.h"

namespace holdfast {

// A job store in a directory:
//
//   format                   the version of this layout
//   live/<name>.<part>       all but logs, until nothing needs it
//   logs/<token>.log         the output of attempts that printed something
//
// A claim is a file that names its owner, put in place with link(), which is atomic even on NFS.
class DirectoryStore : public JobStore {
 public:
  // Touches nothing.
  explicit DirectoryStore(std::string root) : root_(std::move(root)) {}

  [[nodiscard]] std::string path(Part part, const std::string& name) const;

  void prepare() override;
  void put(Part part, const std::string& name, std::string_view bytes) override;
  Answer<std::optional<std::string>> get(Part part, const std::string& name,
                                         Instant since = {}) override;
  Answer<std::string> claim(const Token& token, std::string_view owner,
                            Instant since = {}) override;
  bool remove(Part part, const std::string& name) override;
  Strings list(Part part) override;
  std::string read_log(const Token& token, std::optional<std::int64_t> offset,
                       std::size_t most) override;
  [[nodiscard]] const std::string& location() const override { return root_; }

 protected:
  // Whether other machines write to it.
  [[nodiscard]] virtual bool shared() const { return false; }
  // False if it has none yet.
  bool check_format();
  [[nodiscard]] std::string directory(Part part) const;

 private:
  [[nodiscard]] bool link_last_claim(const std::string& claim, std::string_view owner) const;

  std::string root_;
  bool format_known_ = false;
  // One owner's claims can share a file, which saves making one for each.
  Fd last_claim_;
  std::string last_owner_;
};

}  // namespace holdfast
