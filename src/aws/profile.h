#pragma once

#include <map>
#include <string>

#include "aws/gateway.h"

namespace holdfast::aws {

// Empty if it is not set.
std::string variable(const std::string& name);
// As it signs, and as it stands in a host's name.
std::string signing_name(Service service);

// The AWS CLI's settings, but for credentials: from the environment, else its config file. Each is
// empty if it is not set.
class Profile {
 public:
  Profile();

  [[nodiscard]] std::string region() const;
  [[nodiscard]] std::string ca_bundle() const;
  // What stands in for AWS's own address of the service, with no final '/'.
  [[nodiscard]] std::string endpoint(Service service) const;

 private:
  // The first that is set of these variables, and of the profile's `key`.
  [[nodiscard]] std::string setting(const Strings& variables, const std::string& key) const;
  [[nodiscard]] std::string in_file(const std::string& section, const std::string& key) const;

  std::string section_;
  // By section and key. A nested key is "outer.inner".
  std::map<std::pair<std::string, std::string>, std::string> file_;
};

}  // namespace holdfast::aws
