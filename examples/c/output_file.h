/* How the examples write a result: never over an input, and so that a failure leaves the old file as it was.
 *
 * Include it before any other header, since it asks the C library for POSIX's functions. */
#ifndef OUTPUT_FILE_H
#define OUTPUT_FILE_H

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <io.h>
#include <windows.h>
#else
#define _XOPEN_SOURCE 700
#include <sys/stat.h>
#include <unistd.h>
#endif
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_PATH = 4096 };

typedef struct {
    FILE *file;
    const char *path;
    /* The file that `path` leads to, and the one that will take its place. Both are empty for a pipe or a device. */
    char target[LONGEST_PATH], temporary[LONGEST_PATH + 32];
} output_file;

#ifdef _WIN32

static HANDLE look_at(const char *path) {
    return CreateFileA(path, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL, OPEN_EXISTING, 0, NULL);
}

static int identify(const char *path, BY_HANDLE_FILE_INFORMATION *facts) {
    HANDLE file = look_at(path);
    if (file == INVALID_HANDLE_VALUE) return 0;
    int is_known = GetFileInformationByHandle(file, facts);
    CloseHandle(file);
    return is_known;
}

static int is_same_file(const char *first, const char *second) {
    BY_HANDLE_FILE_INFORMATION a, b;
    return identify(first, &a) && identify(second, &b) && a.dwVolumeSerialNumber == b.dwVolumeSerialNumber &&
           a.nFileIndexHigh == b.nFileIndexHigh && a.nFileIndexLow == b.nFileIndexLow;
}

/* Whether there is a plain file to protect. If so, it fills in `target`. */
static int find_target(output_file *out) {
    HANDLE file = strncmp(out->path, "\\\\.\\", 4) ? look_at(out->path) : INVALID_HANDLE_VALUE;
    if (file == INVALID_HANDLE_VALUE) return 0;
    int is_plain = GetFileType(file) == FILE_TYPE_DISK;
    if (is_plain) GetFinalPathNameByHandleA(file, out->target, LONGEST_PATH, 0);
    CloseHandle(file);
    return is_plain;
}

static FILE *open_temporary(output_file *out) {
    snprintf(out->temporary, sizeof out->temporary, "%s.%lu", out->target, GetCurrentProcessId());
    return _access(out->target, 2) ? NULL : fopen(out->temporary, "wb");
}

static int reach_disk(FILE *file) { return !_commit(_fileno(file)); }

static int take_place(const output_file *out) {
    return MoveFileExA(out->temporary, out->target, MOVEFILE_REPLACE_EXISTING) || (errno = EACCES, 0);
}

#else

static int is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return !stat(first, &a) && !stat(second, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Whether there is a plain file to protect. If so, it fills in `target`. The owner of an open descriptor, such as
 * /dev/stdout, would not see a new file that took the place of its own. */
static int find_target(output_file *out) {
    struct stat old;
    if (!strncmp(out->path, "/dev/std", 8) || !strncmp(out->path, "/dev/fd/", 8) || !strncmp(out->path, "/proc/", 6))
        return 0;
    if (stat(out->path, &old) || !S_ISREG(old.st_mode)) return 0;
    if (!realpath(out->path, out->target)) *out->target = '\0';
    return 1;
}

static FILE *open_temporary(output_file *out) {
    struct stat old;
    if (stat(out->target, &old) || access(out->target, W_OK)) return NULL;
    strcpy(out->temporary, out->target);
    strcpy(strrchr(out->temporary, '/'), "/.glinfer-XXXXXX");
    int descriptor = mkstemp(out->temporary);
    if (descriptor < 0) return NULL;
    /* Only root may give a file away, so for anyone else this may fail, and does no harm. */
    if (fchown(descriptor, old.st_uid, old.st_gid)) errno = 0;
    fchmod(descriptor, old.st_mode & 07777);
    return fdopen(descriptor, "wb");
}

static int reach_disk(FILE *file) { return !fsync(fileno(file)); }

static int take_place(const output_file *out) { return !rename(out->temporary, out->target); }

#endif

/* Each of these gives zero on a failure, after it has said why. */

static int check_output(const char *output, const char *input) {
    if (!is_same_file(output, input)) return 1;
    fprintf(stderr, "expected the output to be a file other than those that are read, but %s is %s\n", output, input);
    return 0;
}

static int open_output(output_file *out, const char *path) {
    *out = (output_file){.path = path};
    out->file = find_target(out) ? open_temporary(out) : fopen(path, "wb");
    return out->file || (perror(path), 0);
}

/* It also finds any earlier write that failed. */
static int close_output(output_file *out) {
    int replaces = *out->temporary != '\0';
    int is_written = !fflush(out->file) && !ferror(out->file) && (!replaces || reach_disk(out->file));
    if (!fclose(out->file) && is_written && (!replaces || take_place(out))) return 1;
    perror(out->path);
    if (replaces) remove(out->temporary);
    return 0;
}

#endif
