// test_s3.py runs this, with an S3 server and a bucket named "bucket".

#include "store/s3/s3_store.h"

#include <cstdlib>

#include "../unit/job_store_suite.h"
#include "aws/network.h"
#include "base/host.h"

namespace holdfast {
namespace {

struct InS3 {
  InS3() { store.prepare(); }
  ~InS3() { unsetenv("AWS_ENDPOINT_URL_S3"); }
  static void take_away() { setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:1", 1); }
  template <typename Ask>
  auto answer(Ask ask) {
    return settle(network, ask);
  }

  aws::Network network;
  aws::S3 s3{network};
  S3Store store{s3, fmt::format("s3://bucket/{:x}/d=é +&", random_bits())};
};

INSTANTIATE_TYPED_TEST_SUITE_P(S3, JobStoreTest, InS3);

}  // namespace
}  // namespace holdfast
