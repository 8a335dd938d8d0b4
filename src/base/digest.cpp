#include "base/digest.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

#include "base/late_binding.h"

namespace holdfast {

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  LATE_BOUND("libcrypto.so.3", SHA256)(reinterpret_cast<const unsigned char*>(bytes.data()),
                                       bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace holdfast
