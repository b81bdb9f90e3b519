package upgrade

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"

	"flotilla/tests/harness"
)

const archiveName = "cluster.tar.zst"

// pack returns the files under dir, with no owners, times or paths of the machine.
func pack(t *testing.T, dir string) []byte {
	var plain bytes.Buffer
	archive, files := tar.NewWriter(&plain), os.DirFS(dir)
	check(t, fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		check(t, err, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content))}))
		_, err = archive.Write(content)
		return err
	}), archive.Close())
	for _, path := range []string{dir, harness.Root(t)} {
		if bytes.Contains(plain.Bytes(), []byte(path)) {
			t.Fatalf("a stored file names %s", path)
		}
	}
	// The window spans the nodes, which hold much the same.
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBestCompression), zstd.WithWindowSize(64<<20))
	check(t, err)
	return encoder.EncodeAll(plain.Bytes(), nil)
}

func unpack(t *testing.T, fixture, dir string) {
	file, err := os.Open(filepath.Join(fixture, archiveName))
	check(t, err)
	defer file.Close()
	plain, err := zstd.NewReader(file)
	check(t, err)
	defer plain.Close()
	archive := tar.NewReader(plain)
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		check(t, err)
		path := filepath.Join(dir, header.Name)
		content, err := io.ReadAll(archive)
		check(t, err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
	}
}
