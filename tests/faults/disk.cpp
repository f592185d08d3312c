#include "faults/disk.hpp"

#include <sqlite3.h>

#include <map>
#include <mutex>

namespace support {
namespace {

using Fault = FaultyDisk::Fault;

struct Methods {
  sqlite3_io_methods faulty;  // first, since a file points to it
  const sqlite3_io_methods* real;
};

struct Disk {
  std::mutex mutex;
  Fault fault = Fault::none;
  std::int64_t operations_left = 0;
  bool failed = false;
  sqlite3_vfs* real = nullptr;
  sqlite3_vfs faulty{};
  std::map<const sqlite3_io_methods*, Methods> methods;
};

Disk& disk() {
  static Disk only;
  return only;
}

int next_result(int failure, int when_full = SQLITE_FULL) {
  const std::lock_guard lock(disk().mutex);
  const std::int64_t left = disk().operations_left--;
  if (disk().fault == Fault::none || left > 0 || (left < 0 && disk().fault == Fault::one_failure)) return SQLITE_OK;
  disk().failed = true;
  return disk().fault == Fault::full ? when_full : failure;
}

const sqlite3_io_methods& real(const sqlite3_file* file) {
  return *reinterpret_cast<const Methods*>(file->pMethods)->real;
}

Methods with_faults(const sqlite3_io_methods* sound) {
  Methods methods{*sound, sound};
  methods.faulty.xWrite = [](sqlite3_file* file, const void* bytes, int size, sqlite3_int64 offset) {
    const int result = next_result(SQLITE_IOERR_WRITE);
    if (result == SQLITE_IOERR_WRITE) real(file).xWrite(file, bytes, size / 2, offset);
    return result != SQLITE_OK ? result : real(file).xWrite(file, bytes, size, offset);
  };
  methods.faulty.xTruncate = [](sqlite3_file* file, sqlite3_int64 size) {
    const int result = next_result(SQLITE_IOERR_TRUNCATE);
    return result != SQLITE_OK ? result : real(file).xTruncate(file, size);
  };
  methods.faulty.xSync = [](sqlite3_file* /*file*/, int /*flags*/) { return next_result(SQLITE_IOERR_FSYNC); };
  if (sound->xShmMap == nullptr) return methods;
  methods.faulty.xShmMap = [](sqlite3_file* file, int page, int size, int grows, volatile void** memory) {
    const int result = grows != 0 ? next_result(SQLITE_IOERR_SHMSIZE, SQLITE_IOERR_SHMSIZE) : SQLITE_OK;
    return result != SQLITE_OK ? result : real(file).xShmMap(file, page, size, grows, memory);
  };
  return methods;
}

int open_file(sqlite3_vfs* /*faulty*/, const char* name, sqlite3_file* file, int flags, int* given_flags) {
  file->pMethods = nullptr;
  int result = (flags & SQLITE_OPEN_CREATE) != 0 ? next_result(SQLITE_CANTOPEN, SQLITE_CANTOPEN) : SQLITE_OK;
  if (result == SQLITE_OK) result = disk().real->xOpen(disk().real, name, file, flags, given_flags);
  const std::lock_guard lock(disk().mutex);
  if (file->pMethods != nullptr)
    file->pMethods = &disk().methods.try_emplace(file->pMethods, with_faults(file->pMethods)).first->second.faulty;
  return result;
}

}  // namespace

FaultyDisk::FaultyDisk() {
  disk().faulty = *(disk().real = sqlite3_vfs_find(nullptr));
  disk().faulty.zName = "faulty";
  disk().faulty.xOpen = open_file;
  sqlite3_vfs_register(&disk().faulty, 1);
  set(Fault::none);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&disk().faulty);
  sqlite3_vfs_register(disk().real, 1);
}

void FaultyDisk::set(Fault fault, std::int64_t operation) {
  const std::lock_guard lock(disk().mutex);
  disk().fault = fault;
  disk().operations_left = operation;
  disk().failed = false;
}

bool FaultyDisk::has_failed() {
  const std::lock_guard lock(disk().mutex);
  return disk().failed;
}

}  // namespace support
