// A pack's texts are the build that wrote it, and its levels. Each kernel then has its level, its key and its object.
#include "kernels/cpu/pack.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <set>
#include <sstream>
#include <unordered_map>

#include "astern/kernels/kernel_pack.h"
#include "cache/pack_file.h"
#include "core/build_id.h"
#include "core/check.h"
#include "core/environment.h"
#include "core/fork.h"
#include "core/printable.h"
#include "kernels/config.h"
#include "kernels/cpu/compile.h"
#include "kernels/policy.h"

namespace astern::kernels::cpu {
namespace {

constexpr size_t kTextsInHead = 2, kTextsPerKernel = 3;

// It uses `secure_getenv`, so that a setuid program does not let its caller choose a file.
std::string path_in(const char* variable) {
  const char* value = secure_getenv(variable);
  return std::string(environment::trimmed(value != nullptr ? value : ""));
}

bool is_recording() { return !path_in("ASTERN_RECORD_PACK").empty(); }

std::string names_of(const std::vector<Target>& targets) {
  std::vector<std::string_view> names(targets.size());
  std::ranges::transform(targets, names.begin(), &Target::name);
  return fmt::to_string(fmt::join(names, ", "));
}

// The lowest comes first.
std::vector<Target> targets_named(std::string_view list) {
  std::string text = environment::normalized(list);
  std::ranges::replace_if(text, [](char c) { return c == ',' || c == ';'; }, ' ');
  std::istringstream words(text);
  std::set<std::string> names{std::istream_iterator<std::string>(words), {}};
  std::vector<Target> targets = Target::all();
  std::erase_if(targets, [&](Target target) { return names.erase(std::string(target.name())) == 0; });
  if (!names.empty())
    fail("no level is named \"{}\"; ASTERN_PACK_LEVELS may list {}", printable(*names.begin()),
         names_of(Target::all()));
  return targets;
}

std::vector<Target> targets_to_record() {
  std::vector<Target> named = targets_named(environment::read("ASTERN_PACK_LEVELS"));
  if (!named.empty()) return named;
  std::vector<Target> usual = Target::all();
  if (usual.size() > 1) std::erase_if(usual, [](Target target) { return target.lanes() < 8; });
  return usual;
}

class Pack {
 public:
  static Pack& get() {
    static Pack& instance = *new Pack;
    return instance;
  }

  void load(const std::string& path) {
    if (is_recording() || !path_in("ASTERN_PACK").empty()) return;
    const std::lock_guard lock(mutex_);
    if (is_settled_) fail("load_kernel_pack: call it before the first op, or set ASTERN_PACK instead");
    read(path);
  }

  Target settle() {
    if (is_recording() && !load_generator().empty()) fail("cannot record a kernel pack, since {}", load_generator());
    const std::lock_guard lock(mutex_);
    if (is_settled_) return target_;
    if (const std::string recorded = path_in("ASTERN_RECORD_PACK"); !recorded.empty()) {
      start_recording(recorded);
    } else if (const std::string named = path_in("ASTERN_PACK"); !named.empty()) {
      read(named);
    }
    is_settled_ = true;
    return target_;
  }

  std::string_view find(const std::string& key, Target target) const {
    const auto found = objects_.find(key);
    return found != objects_.end() && target == target_ ? found->second : std::string_view();
  }

  bool is_loaded() const { return !levels_.empty(); }

  std::string describe_gap(Target target) const {
    if (!is_loaded()) return "there is no kernel pack with";
    const bool has_level = std::ranges::count(levels_, target) > 0;
    return fmt::format("the kernel pack {}{} lacks", printable(path_),
                       has_level ? "" : fmt::format(" is for {} and not {}, so it", names_of(levels_), target.name()));
  }

  const std::vector<Target>& recorded() const { return recorded_; }

  void record(const std::string& key, Target target, std::string_view object) {
    if (std::ranges::count(recorded_, target) == 0) return;
    const std::lock_guard lock(mutex_);
    if (written_.contains({target.level(), key})) return;
    explaining("write", path_, [&] { writer_->add({target.name(), key, object}); });
    written_.emplace(target.level(), key);
  }

 private:
  template <class Fn>
  static void explaining(std::string_view verb, const std::string& path, const Fn& work) {
    try {
      work();
    } catch (const std::runtime_error& error) {
      fail("cannot {} the kernel pack {}: {}", verb, printable(path), error.what());
    }
  }

  void read(const std::string& path) {
    std::vector<std::string> texts;
    explaining("load", path, [&] {
      texts = cache::read_pack_file(path);
      if (texts.empty()) throw std::runtime_error("it is empty");
      if (texts[0] != maker_)
        throw std::runtime_error(
            fmt::format("it is from {}, and this is {}. Record it again", printable(texts[0]), maker_));
      if (texts.size() % kTextsPerKernel != kTextsInHead) throw std::runtime_error("it is damaged");
    });
    levels_ = targets_named(texts[1]);
    path_ = path;
    target_ = host_;
    for (const Target level : levels_) {
      if (level.level() <= host_.level()) target_ = level;
    }
    objects_.clear();
    for (size_t i = kTextsInHead; i < texts.size(); i += kTextsPerKernel) {
      if (texts[i] == target_.name()) objects_.emplace(std::move(texts[i + 1]), std::move(texts[i + 2]));
    }
  }

  void start_recording(const std::string& path) {
    const std::vector<Target> targets = targets_to_record();
    explaining("write", path, [&] { writer_.emplace(path).add({maker_, names_of(targets)}); });
    recorded_ = targets;
    path_ = path;
  }

  const std::string maker_ = fmt::format("astern {} (build {})", ASTERN_VERSION, build_identity());
  const Target host_ = Target::host();

  // Only `written_` changes once the target is settled.
  ProcessMutex mutex_;
  bool is_settled_ = false;
  Target target_ = host_;
  std::string path_;

  std::vector<Target> levels_;
  std::unordered_map<std::string, std::string> objects_;  // Those for `target_`.

  std::vector<Target> recorded_;
  std::optional<cache::PackWriter> writer_;
  std::set<std::pair<int, std::string>> written_;
};

}  // namespace

const std::string& build_identity() {
  static const std::string& identity = *new std::string(build_id_at(&kTextsInHead));
  return identity;
}

bool is_pack_only() {
  static const bool kIsPackOnly = environment::flag("ASTERN_PACK_ONLY");
  return kIsPackOnly;
}

bool has_loaded_pack() { return Pack::get().is_loaded(); }
Target settle_target() { return Pack::get().settle(); }
std::string_view find_in_pack(const std::string& key, Target target) { return Pack::get().find(key, target); }
std::string describe_gap_in_pack(Target target) { return Pack::get().describe_gap(target); }
const std::vector<Target>& recorded_targets() { return Pack::get().recorded(); }
void record_in_pack(const std::string& key, Target target, std::string_view object) {
  Pack::get().record(key, target, object);
}

}  // namespace astern::kernels::cpu

bool astern::kernels::is_rehearsal() {
  static const bool kIsRehearsal = cpu::is_recording() || cpu::is_pack_only();
  return kIsRehearsal;
}

void astern::load_kernel_pack(const std::string& path) { kernels::cpu::Pack::get().load(path); }
