// Preloaded into a rank, this lists each write to a regular file as `HOST INODE OFFSET SIZE`, in
// the file `writes` of the working folder.

#include <array>
#include <string>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" ssize_t write(int file, const void* bytes, size_t size) {
  const off_t offset = lseek(file, 0, SEEK_CUR);
  const ssize_t written = syscall(SYS_write, file, bytes, size);
  // The owner of a shared file has opened it under no name, so the inode identifies it.
  if (struct stat status{}; written > 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    const std::string line = host.data() + (' ' + std::to_string(status.st_ino)) + ' ' +
                             std::to_string(offset) + ' ' + std::to_string(written) + '\n';
    const int log = open("writes", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    syscall(SYS_write, log, line.data(), line.size());
    close(log);
  }
  return written;
}
