#include "aws/profile.h"

#include <cstdlib>

#include "base/files.h"

namespace holdfast::aws {
namespace {

struct Names {
  std::string signing;
  std::string in_variable;
};

Names names_of(Service service) {
  if (service == Service::emr) return {"elasticmapreduce", "EMR"};
  return service == Service::s3 ? Names{"s3", "S3"} : Names{"sqs", "SQS"};
}

}  // namespace

std::string variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

std::string signing_name(Service service) { return names_of(service).signing; }

// The file is not quite INI: a key with no value opens a block of indented ones.
Profile::Profile() {
  const std::string name = setting({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}, "");
  section_ = "profile " + (name.empty() ? "default" : name);
  std::string path = variable("AWS_CONFIG_FILE");
  if (path.empty()) path = "~/.aws/config";
  if (path.starts_with("~/")) path.replace(0, 1, variable("HOME"));

  const std::string text = read_file(path).value_or("");
  std::string section;
  std::string block;
  for (std::string_view rest = without_bom(text); !rest.empty();) {
    const std::string_view whole = take_line(rest);
    std::string_view line = trim(whole);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (whole.data() == line.data()) block.clear();
    if (line.starts_with('[')) {
      section = trim(take_until(line, ']').substr(1));
      if (section == "default") section = "profile default";
      continue;
    }
    const std::string key{trim(take_until(line, '='))};
    file_[{section, block + key}] = trim(line);
    if (block.empty() && trim(line).empty()) block = key + ".";
  }
}

std::string Profile::in_file(const std::string& section, const std::string& key) const {
  const auto found = file_.find({section, key});
  return found == file_.end() ? "" : found->second;
}

std::string Profile::setting(const Strings& variables, const std::string& key) const {
  for (const auto& name : variables) {
    if (std::string value = variable(name); !value.empty()) return value;
  }
  return in_file(section_, key);
}

std::string Profile::region() const {
  return setting({"AWS_REGION", "AWS_DEFAULT_REGION"}, "region");
}

std::string Profile::ca_bundle() const { return setting({"AWS_CA_BUNDLE"}, "ca_bundle"); }

std::string Profile::endpoint(Service service) const {
  if (lowercase(setting({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"},
                        "ignore_configured_endpoint_urls")) == "true")
    return "";
  const std::string id = names_of(service).in_variable;
  std::string url = setting({"AWS_ENDPOINT_URL_" + id, "AWS_ENDPOINT_URL"}, "");
  if (url.empty())
    url = in_file("services " + in_file(section_, "services"), lowercase(id) + ".endpoint_url");
  if (url.empty()) url = in_file(section_, "endpoint_url");
  while (url.ends_with('/')) url.pop_back();
  return url;
}

}  // namespace holdfast::aws
