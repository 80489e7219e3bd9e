#include "recorder/virtual_gpu/elf.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

extern "C" const Elf64_Ehdr __ehdr_start;  // this library's own header, from the linker

namespace streamproof::virtual_gpu {
namespace {

template <class Entry>
std::vector<Entry> read_table(std::ifstream& file, std::uint64_t offset, std::uint64_t bytes) {
  constexpr std::uint64_t kMostBytes = 1 << 28;
  std::vector<Entry> entries(bytes < kMostBytes ? bytes / sizeof(Entry) : 0);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry));
  if (!file) entries.clear();
  return entries;
}

std::uint32_t elf_hash(const std::string& name) {
  std::uint32_t hash = 0;
  for (const unsigned char letter : name) {
    hash = (hash << 4) + letter;
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

// Gives the offset of the table, which is also its address once the image is loaded.
template <class Table>
std::uint64_t append_table(std::string& image, const Table& table) {
  image.resize((image.size() + 7) / 8 * 8);
  const std::uint64_t offset = image.size();
  image.append(reinterpret_cast<const char*>(table.data()), table.size() * sizeof(table[0]));
  return offset;
}

std::string alias_image(const std::string& soname, const std::map<std::string, void*>& symbols) {
  std::string names(1, '\0');
  const auto add_name = [&](const std::string& name) {
    const auto offset = static_cast<Elf64_Word>(names.size());
    names.append(name.c_str(), name.size() + 1);
    return offset;
  };

  // The hash table has two counts, then the first symbol of each bucket, then each one's next.
  const auto count = static_cast<Elf64_Word>(symbols.size() + 1);
  std::vector<Elf64_Word> hash(2 + 2 * count);
  hash[0] = hash[1] = count;
  std::vector<Elf64_Sym> table(1);
  for (const auto& [name, address] : symbols) {
    Elf64_Word& bucket = hash[2 + elf_hash(name) % count];
    hash[2 + count + table.size()] = bucket;
    bucket = table.size();
    table.push_back({add_name(name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_DEFAULT, SHN_ABS,
                     reinterpret_cast<Elf64_Addr>(address), 0});
  }

  std::vector<Elf64_Dyn> dynamic{{DT_NEEDED, {add_name(STREAMPROOF_SONAME)}}};
  if (!soname.empty()) dynamic.push_back({DT_SONAME, {add_name(soname)}});
  std::array<Elf64_Phdr, 3> segments{};
  std::string image(sizeof(Elf64_Ehdr) + sizeof segments, '\0');
  dynamic.push_back({DT_HASH, {append_table(image, hash)}});
  dynamic.push_back({DT_SYMTAB, {append_table(image, table)}});
  dynamic.push_back({DT_SYMENT, {sizeof(Elf64_Sym)}});
  dynamic.push_back({DT_STRTAB, {append_table(image, names)}});
  dynamic.push_back({DT_STRSZ, {names.size()}});
  dynamic.push_back({DT_NULL, {0}});
  const std::uint64_t at = append_table(image, dynamic);

  const std::uint64_t end = image.size();
  const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  segments = {{{PT_LOAD, PF_R | PF_W, 0, 0, 0, end, end, page},
               {PT_DYNAMIC, PF_R | PF_W, at, at, at, end - at, end - at, 8},
               {PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 0, 0, 16}}};
  Elf64_Ehdr header = __ehdr_start;
  header.e_entry = header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  header.e_phoff = sizeof header;
  header.e_phnum = segments.size();
  std::memcpy(image.data(), &header, sizeof header);
  std::memcpy(image.data() + sizeof header, segments.data(), sizeof segments);
  return image;
}

}  // namespace

Imports read_imports(const char* path) {
  std::ifstream file(path, std::ios::binary);
  const auto headers = read_table<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (headers.empty() || std::memcmp(headers[0].e_ident, __ehdr_start.e_ident, EI_VERSION) != 0) {
    return {};
  }
  const auto sections =
      read_table<Elf64_Shdr>(file, headers[0].e_shoff, headers[0].e_shnum * sizeof(Elf64_Shdr));
  Imports imports;
  std::vector<char> names;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_DYNSYM && section.sh_type != SHT_DYNAMIC) continue;
    if (names.empty() && section.sh_link < sections.size()) {
      const Elf64_Shdr& strings = sections[section.sh_link];
      names = read_table<char>(file, strings.sh_offset, strings.sh_size);
      names.push_back('\0');
    }
    const auto name = [&](std::uint64_t at) { return at < names.size() ? &names[at] : ""; };
    if (section.sh_type == SHT_DYNAMIC) {
      for (const auto& entry : read_table<Elf64_Dyn>(file, section.sh_offset, section.sh_size)) {
        if (entry.d_tag == DT_NEEDED) imports.libraries.emplace_back(name(entry.d_un.d_val));
      }
      continue;
    }
    for (const auto& symbol : read_table<Elf64_Sym>(file, section.sh_offset, section.sh_size)) {
      if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) == STB_GLOBAL) {
        imports.symbols.emplace_back(name(symbol.st_name));
      }
    }
  }
  return imports;
}

const char* load_alias_library(const std::string& soname,
                               const std::map<std::string, void*>& symbols) {
  const std::string image = alias_image(soname, symbols);
  // It stays open: the loader would take the next file of the same number for this one.
  const int file = memfd_create("streamproof", MFD_CLOEXEC);
  if (file < 0 || write(file, image.data(), image.size()) != std::ssize(image)) {
    return std::strerror(errno);
  }
  const std::string path = "/proc/self/fd/" + std::to_string(file);
  return dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr ? dlerror() : nullptr;
}

}  // namespace streamproof::virtual_gpu
