#include "core/build_id.h"

#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

namespace astern {
namespace {

using SegmentHeader = ElfW(Phdr);
using NoteHeader = ElfW(Nhdr);

std::string id_among_notes(std::span<const unsigned char> notes, size_t alignment) {
  const auto aligned = [&](size_t bytes) { return (bytes + alignment - 1) / alignment * alignment; };
  for (NoteHeader note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const size_t start = aligned(sizeof note + note.n_namesz), end = start + note.n_descsz;
    if (end > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
        std::memcmp(&notes[sizeof note], ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      std::string id;
      for (const unsigned byte : notes.subspan(start, note.n_descsz)) id += fmt::format("{:02x}", byte);
      return id;
    }
    notes = notes.subspan(std::min(aligned(end), notes.size()));
  }
  return {};
}

struct BuildIdSearch {
  uintptr_t address;
  std::string id = {};
};

int search_in(dl_phdr_info* object, size_t /*size*/, void* state) {
  BuildIdSearch& search = *static_cast<BuildIdSearch*>(state);
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto holds_it = [&](const SegmentHeader& segment) {
    return segment.p_type == PT_LOAD && search.address - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_it)) return 0;
  for (const SegmentHeader& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = std::bit_cast<const unsigned char*>(object->dlpi_addr + segment.p_vaddr);
    search.id += id_among_notes({notes, segment.p_memsz}, std::max<size_t>(4, segment.p_align));
  }
  return 1;
}

}  // namespace

std::string build_id_at(const void* address) {
  BuildIdSearch search{reinterpret_cast<uintptr_t>(address)};
  dl_iterate_phdr(search_in, &search);
  return search.id;
}

}  // namespace astern
