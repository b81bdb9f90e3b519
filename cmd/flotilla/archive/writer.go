package archive

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"os"
	"path/filepath"

	"flotilla/api/disk"
)

// Writer makes a backup that only its owner can read, as it holds the hashes of passwords.
type Writer struct {
	// Manifest is the caller's to fill in, but for Format and each table's counts.
	Manifest
	dir    string
	files  []*summedFile
	byName map[string]*summedFile
}

type summedFile struct {
	*os.File
	sum hash.Hash
}

// Create starts a backup in a folder that is new or empty.
func Create(dir string) (*Writer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.Name() != "lost+found" { // at the top of a new volume
			return nil, fmt.Errorf("%s is not empty: give each backup a folder of its own", dir)
		}
	}
	w := &Writer{Format: format, dir: dir, byName: map[string]*summedFile{}}
	// This keeps out a second backup that also found the folder empty.
	if err := w.write(manifestName, nil); err != nil {
		return nil, err
	}
	return w, nil
}

// Add appends a block to a table's file.
func (w *Writer) Add(table *Table, block []byte, rows int64) error {
	table.Rows, table.Bytes = table.Rows+rows, table.Bytes+int64(len(block))
	return w.write(table.fileName(), block)
}

func (w *Writer) write(name string, data []byte) error {
	f := w.byName[name]
	if f == nil {
		file, err := os.OpenFile(filepath.Join(w.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		f = &summedFile{file, sha256.New()}
		w.files, w.byName[name] = append(w.files, f), f
	}
	f.sum.Write(data)
	_, err := f.Write(data)
	return err
}

// Finish returns once the backup is whole and on the disk.
func (w *Writer) Finish() error {
	manifest, err := json.MarshalIndent(&w.Manifest, "", "  ")
	if err == nil {
		err = w.write(manifestName, append(manifest, '\n'))
	}
	var sums []byte
	for _, f := range w.files {
		err = errors.Join(err, f.Sync(), f.Close())
		sums = fmt.Appendf(sums, "%x  %s\n", f.sum.Sum(nil), filepath.Base(f.Name()))
	}
	if err == nil {
		err = w.write(sumsName, sums)
	}
	if err != nil {
		return err
	}
	last := w.byName[sumsName]
	return errors.Join(last.Sync(), last.Close(), disk.SyncDir(w.dir), disk.SyncDir(filepath.Join(w.dir, "..")))
}

// Abandon removes what was written. What it cannot remove is no backup that Open accepts.
func (w *Writer) Abandon() {
	for _, f := range w.files {
		_, _ = f.Close(), os.Remove(f.Name())
	}
}
