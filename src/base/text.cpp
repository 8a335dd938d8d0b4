#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <numeric>

namespace holdfast {
namespace {

bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20 || c == 0x7f; }

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i <= b.size(); ++i) {
      const std::size_t replaced = diagonal + (c == b[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string lowercase(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

std::string_view without_bom(std::string_view text) {
  constexpr std::string_view kBom = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kBom) ? kBom.size() : 0);
}

std::string_view take_line(std::string_view& text) {
  const auto line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return line;
}

std::string_view take_until(std::string_view& text, char separator) {
  const auto part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string word = lowercase(text);
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  return std::nullopt;
}

bool is_text(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return false;
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return true;
  try {
    std::ignore = nlohmann::json(text).dump();
    return true;
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

bool has_control_character(std::string_view text) { return std::ranges::any_of(text, is_control); }

bool is_word(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           marks.find(c) != std::string_view::npos;
  });
}

std::string printable(std::string_view text) {
  std::string shown;
  for (const char c : text) {
    if (c == '\n') {
      shown += "\\n";
    } else if (is_control(c) && c != '\t') {
      shown += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      shown += c;
    }
  }
  return shown;
}

std::string shorten(std::string_view text, std::size_t most) {
  std::string start = fmt::format("{:.{}}", text, most);
  return start.size() < text.size() ? start + "..." : start;
}

std::string shell_quote(std::string_view word) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 ||
           std::string_view{"_-./:=,@%+"}.find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, plain)) return std::string{word};
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string{"'\\''"} : std::string{c};
  return quoted + "'";
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string join_some(std::span<const std::string> parts) {
  constexpr std::size_t kShown = 8;
  if (parts.size() <= kShown) return join(parts, ", ");
  return fmt::format("{} and {} more", join(parts.first(kShown), ", "), parts.size() - kShown);
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view word, std::span<const std::string> known) {
  constexpr std::size_t kLongestWord = 64;
  if (word.size() > kLongestWord) return "";
  const std::string wanted = lowercase(word);
  const std::string* nearest = nullptr;
  std::size_t least = (word.size() / 2) + 2;
  for (const auto& name : known) {
    const std::size_t distance = edit_distance(wanted, lowercase(name));
    if (distance < least && distance < std::max(word.size(), name.size())) {
      least = distance;
      nearest = &name;
    }
  }
  return nearest == nullptr ? "" : fmt::format("; did you mean '{}'?", *nearest);
}

std::int64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return static_cast<std::int64_t>((hash & ((1ULL << 61U) - 1)) | (1ULL << 61U));
}

std::string without_passwords(std::string_view text, std::string_view ends) {
  std::string safe{text};
  for (std::size_t url = 0; (url = safe.find("://", url)) != std::string::npos;) {
    const std::string_view before{safe.data(), url};
    url += 3;
    if (!before.ends_with("postgresql") && !before.ends_with("postgres")) continue;
    const auto end = [&] { return std::min(safe.find_first_of(ends, url), safe.size()); };
    for (std::size_t key = url; (key = safe.find("password=", key)) < end(); key += 1) {
      const std::size_t value = safe.find('=', key) + 1;
      safe.replace(value, std::min(safe.find('&', value), end()) - value, "***");
    }
    const std::size_t at = safe.rfind('@', end());
    if (const std::size_t colon = safe.find(':', url); at != std::string::npos && colon < at)
      safe.erase(colon, at - colon);
  }
  return safe;
}

}  // namespace holdfast
