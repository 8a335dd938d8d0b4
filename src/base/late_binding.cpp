#include "base/late_binding.h"

#include <dlfcn.h>

#include "base/error.h"

namespace holdfast {

void* find_function(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  void* address = handle == nullptr ? nullptr : dlsym(handle, name);
  if (address == nullptr) throw broken_error("cannot load {}: {}", library, dlerror());
  return address;
}

}  // namespace holdfast
