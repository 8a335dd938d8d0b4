#pragma once

#include <cstdint>
#include <string>

// Facts about this machine.
namespace holdfast {

const std::string& host_name();
// Differs after every restart of the machine.
const std::string& boot_id();
// The cores that this process may use.
int core_count();
// The most descriptors that allow_descriptors() can make room for.
std::size_t most_descriptors();
// Makes room for this many besides the usual few. Jobs inherit the limit, so it rises only if it
// must.
void allow_descriptors(std::size_t count);
std::uint64_t random_bits();
// Whether other machines may have `path` mounted too.
bool on_network_file_system(const std::string& path);

}  // namespace holdfast
