package jvm

import "golang.org/x/sys/unix"

func roomAt(folder string) (diskRoom, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(folder, &stat)
	return diskRoom{freeBytes: int64(stat.Bavail) * stat.Bsize, inMemory: stat.Type == unix.TMPFS_MAGIC}, err
}
