#include "nn/optim/libtorch_layout.h"

#include "astern/nn/optim/lbfgs.h"
#include "core/check.h"
#include "nn/files/access.h"

namespace astern::optim {
namespace {

using serialize::Access;
using serialize::InputArchive;

void check_count(const InputArchive& archive, const std::string& key, size_t wanted, std::string_view what) {
  Tensor count;
  archive.read(key, count);
  if (count.item<int64_t>() != static_cast<int64_t>(wanted))
    fail("cannot load {}: it has {} {}, and the optimiser has {}", Access::name(archive), count.item<int64_t>(), what,
         wanted);
}

void put_under(files::Entries& entries, const std::string& key, const files::Entries& inner) {
  entries.insert_or_assign(key, std::nullopt);
  for (const auto& [name, value] : inner) entries.insert_or_assign(fmt::format("{}.{}", key, name), value);
}

}  // namespace

bool has_libtorch_layout(const InputArchive& archive) { return Access::entries(archive).contains("pytorch_version"); }

InputArchive from_libtorch_layout(const InputArchive& archive, const Optimizer& optimizer,
                                  FunctionRef<void(serialize::OutputArchive&)> write_blank_state) {
  const bool has_flat_state = dynamic_cast<const LBFGS*>(&optimizer) != nullptr;
  const std::vector<OptimizerParamGroup>& groups = optimizer.param_groups();
  check_count(archive, "param_groups.param_groups/size", groups.size(), "groups");
  InputArchive converted = archive;
  files::Entries& entries = Access::entries(converted) = {};
  for (size_t g = 0; g < groups.size(); ++g) {
    InputArchive group, part;
    archive.read(fmt::format("param_groups.param_groups/{}", g), group);
    check_count(group, "params/size", groups[g].params().size(), "parameters");
    group.read("options", part);
    put_under(entries, fmt::format("param_groups.{}", g), Access::entries(part));
    for (size_t i = 0; i < groups[g].params().size(); ++i) {
      IValue address, shape = groups[g].params()[i].sizes();
      group.read(fmt::format("params/{}", i), address);
      if (archive.try_read("state." + address.toStringRef(), part)) {
        serialize::OutputArchive blank;
        write_blank_state(blank);
        const std::string key = fmt::format("state.{}.{}", g, i);
        put_under(entries, key, Access::entries(blank));
        put_under(entries, key, Access::entries(part));
        for (const auto& [name, value] : Access::entries(part)) {
          if (!has_flat_state && value && value->isTensor() && !value->toTensor().is_same_size(groups[g].params()[i]))
            shape = value->toTensor().sizes();
        }
      }
      entries.insert_or_assign(fmt::format("shapes.{}.{}", g, i), shape);
    }
  }
  return converted;
}

}  // namespace astern::optim
