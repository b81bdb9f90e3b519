// Package disk has what package os leaves to those who store data: durable names, and what to know of a full disk.
package disk

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// SyncDir makes the creation, renaming and removal of a directory's files durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Rename gives a file a new name durably. After an error it may have either.
func Rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(to))
}

// IsFull tells whether a write failed because the disk, or a quota, is full.
func IsFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// Space returns the bytes that this process may still write to the file system of a path, and the size of that.
func Space(path string) (free, total int64, err error) {
	var stat unix.Statfs_t
	err = unix.Statfs(path, &stat)
	blockBytes := int64(stat.Bsize) //nolint:unconvert // its type differs by system
	return int64(stat.Bavail) * blockBytes, int64(stat.Blocks) * blockBytes, err
}
