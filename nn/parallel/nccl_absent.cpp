// This file replaces nccl_link.cpp in a build without NCCL's header.
#include "core/check.h"
#include "nn/parallel/nccl_link.h"

namespace astern::distributed::nccl {
namespace {

[[noreturn]] void refuse() {
  fail("tensors on a GPU go through NCCL, and astern was built without its header; install it, and build again");
}

}  // namespace

Tensor make_id(bool /*is_blank*/) { refuse(); }

std::unique_ptr<Link> connect(const Tensor& /*id*/, int /*rank*/, int /*size*/, Device /*device*/) { refuse(); }

}  // namespace astern::distributed::nccl
