#include "store/shared_directory.h"

namespace holdfast {
namespace {

constexpr Duration kPace = 200ms;
// A slow file system is not kept busy with listings.
constexpr int kRestPerListing = 10;

}  // namespace

Answer<std::optional<std::string>> SharedDirectory::get(Part part, const std::string& name,
                                                        Instant since) {
  if (part != Part::receipt && part != Part::claim && part != Part::pulse)
    return DirectoryStore::get(part, name, since);
  if (listed_at_ < since) {
    if (steady_now() < next_listing_) return Doubt::pending();
    read_listing();
  }
  if (const auto* doubt = std::get_if<Doubt>(&listing_)) return *doubt;
  if (!std::get<0>(listing_).contains(fmt::format("{}.{}", name, name_of(part))))
    return std::nullopt;
  auto answer = DirectoryStore::get(part, name, since);
  if (const auto* bytes = std::get_if<0>(&answer); bytes != nullptr && !*bytes) {
    return Doubt{fmt::format("{} is listed, but cannot be opened", path(part, name))};
  }
  return answer;
}

void SharedDirectory::read_listing() {
  listed_at_ = steady_now();
  try {
    check_format();
    const std::string live = directory(Part::receipt);
    const Strings names = list_directory(live);
    // With the whole store away, as when it is not mounted, a missing file says nothing.
    if (names.empty() && !file_info(live)) throw os_error("read", live, ENOENT);
    listing_.emplace<0>(names.begin(), names.end());
  } catch (const Error& error) {
    listing_ = Doubt{error.what(), error.cause()};
  }
  next_listing_ = steady_now() + std::max(kPace, kRestPerListing * (steady_now() - *listed_at_));
}

}  // namespace holdfast
