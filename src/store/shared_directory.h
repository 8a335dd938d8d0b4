#pragma once

#include <unordered_set>

#include "store/directory_store.h"

namespace holdfast {

// A directory store that other machines write to.
//
// A network file system remembers that a file was not there. So no receipt or claim is asked for by
// name until a listing shows it, and one listing serves all attempts.
class SharedDirectory final : public DirectoryStore {
 public:
  using DirectoryStore::DirectoryStore;

  Answer<std::optional<std::string>> get(Part part, const std::string& name,
                                         Instant since) override;

 private:
  [[nodiscard]] bool shared() const override { return true; }
  void read_listing();

  std::optional<Instant> listed_at_;
  Instant next_listing_;
  Answer<std::unordered_set<std::string>> listing_;
};

}  // namespace holdfast
