#include "base/host.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/files.h"

namespace holdfast {
namespace {

constexpr rlim_t kSpareDescriptors = 128;

rlimit descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit;
}

}  // namespace

const std::string& host_name() {
  static const std::string name = [] {
    utsname system{};
    uname(&system);
    return std::string{system.nodename};
  }();
  return name;
}

const std::string& boot_id() {
  static const std::string id = [] {
    const std::string path = "/proc/sys/kernel/random/boot_id";
    return read_all(open_file(path, O_RDONLY).get(), path).substr(0, 13);
  }();
  return id;
}

int core_count() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

std::size_t most_descriptors() {
  const rlim_t hard = descriptor_limit().rlim_max;
  return hard - std::min(hard / 2, kSpareDescriptors);
}

void allow_descriptors(std::size_t count) {
  rlimit limit = descriptor_limit();
  if (limit.rlim_cur >= count + kSpareDescriptors) return;
  limit.rlim_cur = std::min(limit.rlim_max, 2 * (count + kSpareDescriptors));
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::uint64_t random_bits() {
  std::uint64_t bits = 0;
  if (getrandom(&bits, sizeof bits, 0) != sizeof bits) throw os_error("read", "random bytes");
  return bits;
}

bool on_network_file_system(const std::string& path) {
  constexpr std::uint32_t kLustre = 0x0bd00bd0;
  constexpr std::uint32_t kGpfs = 0x47504653;
  constexpr std::uint32_t kBeeGfs = 0x19830326;
  constexpr std::uint32_t kPanFs = 0xaad7aaea;
  constexpr std::uint32_t kGfs2 = 0x01161970;
  constexpr std::uint32_t kWeka = 0x18031977;
  constexpr auto kShared = std::to_array<std::uint32_t>(
      {NFS_SUPER_MAGIC, CIFS_SUPER_MAGIC, SMB2_SUPER_MAGIC, CEPH_SUPER_MAGIC, AFS_SUPER_MAGIC,
       AFS_FS_MAGIC, OCFS2_SUPER_MAGIC, V9FS_MAGIC, FUSE_SUPER_MAGIC, kLustre, kGpfs, kBeeGfs,
       kPanFs, kGfs2, kWeka});
  struct statfs system{};
  if (statfs(path.c_str(), &system) != 0) throw os_error("look at", path);
  return std::ranges::count(kShared, static_cast<std::uint32_t>(system.f_type)) > 0;
}

}  // namespace holdfast
