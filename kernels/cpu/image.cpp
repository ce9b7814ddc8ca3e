#include "kernels/cpu/image.h"

#include <dlfcn.h>
#include <elf.h>
#include <sleef.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <string>
#include <system_error>
#include <vector>

#include "core/check.h"
#include "kernels/divide_up.h"
#include "kernels/generator/generator.h"

namespace astern::kernels::cpu {
namespace {

// Nothing but generated code calls SLEEF, so without this the linker would drop it.
[[gnu::used]] constexpr auto* kKeepsSleef = &Sleef_powf_u10;

void expect(bool condition) {
  if (!condition) fail("a kernel's object file is not valid");
}

template <class T>
T read(std::string_view bytes, uint64_t offset) {
  expect(offset <= bytes.size() && sizeof(T) <= bytes.size() - offset);
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

/// A library may be anywhere in memory, so a call goes through a stub that has its whole address.
struct Stub {
  std::array<uint32_t, 2> code;
  const void* address;
};

/// Each architecture has the code of a stub, and `relocated`. That gives the word at `place`, made to refer to
/// `target`. Both count from the start of the image, which is that of a page.
#if defined(__x86_64__)

constexpr int kArchitecture = EM_X86_64;
constexpr std::array<uint32_t, 2> kStubCode{0x000225FF, 0xCCCC0000};  // jmp *2(%rip)

uint32_t relocated(uint32_t /*word*/, uint32_t type, uint64_t place, uint64_t target) {
  expect(type == R_X86_64_PC32 || type == R_X86_64_PLT32);
  return target - place;
}

#else

constexpr int kArchitecture = EM_AARCH64;
constexpr std::array<uint32_t, 2> kStubCode{0x58000050, 0xD61F0200};  // ldr x16, .+8; br x16

uint32_t relocated(uint32_t word, uint32_t type, uint64_t place, uint64_t target) {
  const auto within_page = [&](int scale) { return word | (target & 0xFFF) >> scale << 10; };
  const uint64_t pages = (target >> 12) - (place >> 12);
  switch (type) {
    case R_AARCH64_PREL32: return target - place;
    case R_AARCH64_CALL26:
    case R_AARCH64_JUMP26: return word | ((target - place) >> 2 & 0x3FFFFFF);
    case R_AARCH64_ADR_PREL_PG_HI21: return word | (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5;
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC: return within_page(0);
    case R_AARCH64_LDST16_ABS_LO12_NC: return within_page(1);
    case R_AARCH64_LDST32_ABS_LO12_NC: return within_page(2);
    case R_AARCH64_LDST64_ABS_LO12_NC: return within_page(3);
    default: expect(type == R_AARCH64_LDST128_ABS_LO12_NC); return within_page(4);
  }
}

#endif

/// Lays out an object's code and constants, and then its stubs. The result does not depend on its own address.
class Linker {
 public:
  explicit Linker(std::string_view object) : object_(object) {
    const auto header = read<Elf64_Ehdr>(object, 0);
    expect(object.starts_with(ELFMAG) && header.e_type == ET_REL && header.e_machine == kArchitecture);
    for (int i = 0; i < header.e_shnum; ++i) {
      auto& section = sections_.emplace_back(read<Elf64_Shdr>(object, header.e_shoff + i * sizeof(Elf64_Shdr)));
      if ((section.sh_flags & SHF_ALLOC) != 0) section.sh_addr = append(contents_of(section), section.sh_addralign);
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_SYMTAB) place_symbols(section);
    }
    for (const Elf64_Shdr& section : sections_) {
      if (section.sh_type == SHT_RELA) relocate(section);
    }
    expect(entry_ < bytes_.size());
  }

  const std::string& bytes() const { return bytes_; }
  uint64_t entry() const { return entry_; }

 private:
  const Elf64_Shdr& section(uint64_t index) const {
    expect(index < sections_.size());
    return sections_[index];
  }

  std::string_view contents_of(const Elf64_Shdr& section) const {
    expect(section.sh_offset <= object_.size() && section.sh_size <= object_.size() - section.sh_offset);
    return object_.substr(section.sh_offset, section.sh_size);
  }

  uint64_t append(std::string_view part, uint64_t alignment) {
    constexpr int64_t kLeastPage = 4096;
    const auto unit = static_cast<int64_t>(std::clamp<uint64_t>(alignment, 1, kLeastPage));
    bytes_.resize(divide_up(std::ssize(bytes_), unit) * unit);
    return bytes_.append(part).size() - part.size();
  }

  void place_symbols(const Elf64_Shdr& table) {
    const std::string names(contents_of(section(table.sh_link)));
    for (uint64_t at = 0; at < table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = read<Elf64_Sym>(contents_of(table), at);
      expect(symbol.st_name < names.size());
      const char* name = &names[symbol.st_name];
      if (symbol.st_shndx == SHN_UNDEF && *name != '\0') {
        const Stub stub{kStubCode, find_library_function(name)};
        symbols_.push_back(append({reinterpret_cast<const char*>(&stub), sizeof stub}, sizeof stub));
      } else {
        symbols_.push_back(symbol.st_shndx == SHN_ABS ? 0 : section(symbol.st_shndx).sh_addr + symbol.st_value);
      }
      if (std::string_view(name) == generator::kSymbol) entry_ = symbols_.back();
    }
  }

  void relocate(const Elf64_Shdr& table) {
    for (uint64_t at = 0; at < table.sh_size; at += sizeof(Elf64_Rela)) {
      const auto [offset, info, addend] = read<Elf64_Rela>(contents_of(table), at);
      expect(ELF64_R_SYM(info) < symbols_.size());
      const uint64_t place = section(table.sh_info).sh_addr + offset, target = symbols_[ELF64_R_SYM(info)] + addend;
      const uint32_t word = relocated(read<uint32_t>(bytes_, place), ELF64_R_TYPE(info), place, target);
      std::memcpy(&bytes_[place], &word, sizeof word);
    }
  }

  std::string_view object_;
  std::vector<Elf64_Shdr> sections_;  // `sh_addr` is where each lies in the image.
  std::vector<uint64_t> symbols_;
  std::string bytes_;
  uint64_t entry_ = UINT64_MAX;
};

}  // namespace

Image::Image(std::string_view object) {
  const Linker linked(object);
  bytes_ = linked.bytes().size();
  memory_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory_ == MAP_FAILED) fail("cannot map a kernel's code: {}", std::generic_category().message(errno));
  char* const start = static_cast<char*>(memory_);
  std::ranges::copy(linked.bytes(), start);
  if (mprotect(memory_, bytes_, PROT_READ | PROT_EXEC) != 0) {
    const std::string cause = std::generic_category().message(errno);
    munmap(memory_, bytes_);
    fail("cannot make a kernel's code executable: {}", cause);
  }
  __builtin___clear_cache(start, start + bytes_);
  entry_ = reinterpret_cast<Entry>(start + linked.entry());
}

Image::~Image() { munmap(memory_, bytes_); }

// The search takes in what this library needs, even if it came with a plug-in.
void* find_library_function(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr) fail("a kernel calls {}, which no library here has", name);
  return address;
}

}  // namespace astern::kernels::cpu
