#pragma once

// Linking libcurl would add some 7 ms to every start, most of which never use it. So a heavy
// library is loaded when it is first called: LATE_BOUND("libcurl.so.4", curl_easy_init)().
#define LATE_BOUND(library, function)                                              \
  ([] {                                                                            \
    static void* const late_bound = ::holdfast::find_function(library, #function); \
    return reinterpret_cast<decltype(&(function))>(late_bound);                    \
  }())

namespace holdfast {

// Throws an Error if the library or the function is missing.
void* find_function(const char* library, const char* name);

}  // namespace holdfast
