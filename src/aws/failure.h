#pragma once

#include "aws/credentials.h"
#include "aws/gateway.h"

namespace holdfast::aws {

// What a response that is no success means. `keys` are those that signed the request, and are kept
// out of the result.
Failure failure_in(const Response& response, const Keys& keys);

// Whether other credentials might do better.
bool blames_credentials(const Failure& failure);

}  // namespace holdfast::aws
