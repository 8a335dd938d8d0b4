#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace holdfast {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::string_view without_bom(std::string_view text);

// Removes the first line from `text` and returns it. A line ends at LF, CRLF or CR.
std::string_view take_line(std::string_view& text);
// Removes everything up to and including the first `separator`, and returns what stood before it.
std::string_view take_until(std::string_view& text, char separator);

// The whole of `text` as a decimal number.
std::optional<std::int64_t> parse_integer(std::string_view text);
// true/false, yes/no, on/off or 1/0, in any case.
std::optional<bool> parse_boolean(std::string_view text);

// Whether `text` is UTF-8 with no NUL: fit for JSON, an argument and the environment.
bool is_text(std::string_view text);
bool has_control_character(std::string_view text);
// Whether `text` is one or more ASCII letters, digits and `marks`.
bool is_word(std::string_view text, std::string_view marks);
// `text` on one line, with control characters spelt out, so that it cannot drive a terminal.
std::string printable(std::string_view text);
// `text` with the password taken out of any postgresql:// URL in it. One runs up to any of `ends`.
std::string without_passwords(std::string_view text, std::string_view ends = "");
// At most `most` characters, with "..." if there were more.
std::string shorten(std::string_view text, std::size_t most);
// `word` as one would type it in a shell.
std::string shell_quote(std::string_view word);

std::string join(std::span<const std::string> parts, std::string_view separator);
// "a, b, c and 7 more".
std::string join_some(std::span<const std::string> parts);
// "1 job", "2 jobs".
std::string count_of(std::size_t count, std::string_view noun);
// "; did you mean 'retries'?" if one of `known` is close to `word`, else nothing.
std::string suggestion(std::string_view word, std::span<const std::string> known);

// A hash that stays the same in every release (FNV-1a), of 62 bits and never 0.
std::int64_t stable_hash(std::string_view text);

}  // namespace holdfast
