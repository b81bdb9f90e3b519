package sharedlog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"flotilla/api/disk"
)

func TestRequestsHaveTheKernelsLayout(t *testing.T) {
	var r aioRequest
	got := [...]uintptr{unsafe.Offsetof(r.opcode), unsafe.Offsetof(r.file), unsafe.Offsetof(r.flags), unsafe.Sizeof(r), unsafe.Sizeof(aioEvent{})}
	if want := [...]uintptr{16, 20, 56, 64, 32}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSegmentFilesSyncAtOnceAndKeepTheirBytes(t *testing.T) {
	var writers errgroup.Group
	for _, size := range []int{1, 5000, maxRawWriteBytes + 1} {
		writers.Go(func() error {
			path := filepath.Join(t.TempDir(), "segment")
			opened, err := os.Create(path)
			if err != nil {
				return err
			}
			defer opened.Close()
			file, want := segmentFile{dataFile{opened}}, []byte(nil)
			for i := range byte(20) {
				frame := bytes.Repeat([]byte{i}, size)
				_, writeErr := file.WriteAt(frame, int64(len(want)))
				err, want = errors.Join(err, writeErr, file.Sync()), append(want, frame...)
			}
			if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
				t.Errorf("frames of %d bytes came back changed", size)
			}
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestSegmentFilesReportTheKernelsErrors(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
	if err != nil {
		t.Skip(err)
	}
	defer full.Close()
	file := segmentFile{dataFile{full}}
	if _, err := file.WriteAt([]byte("frame"), 0); !disk.IsFull(err) {
		t.Errorf("writing gave %v", err)
	}
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("syncing a device that cannot sync gave %v", err)
	}
}
