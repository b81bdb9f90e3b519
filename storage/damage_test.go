package storage

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"flotilla/storage/file"
)

// filledFixture has two runs of rows that do not compress, and returns the rows too.
func filledFixture(t *testing.T) (*fixture, [][]byte) {
	f, random := openFixture(t, manualStore(defaultTuning)), rand.NewChaCha8([32]byte{})
	for key := range int64(600) {
		value := make([]byte, 200)
		_, _ = random.Read(value)
		if f.write(plainTable, key, insert(nil, plainValue, value)); key%300 == 299 {
			f.must(f.Flush())
		}
	}
	return f, f.values(plainTable, scanOf(plainTable, plainValue))
}

func (f *fixture) snapshotBytes() []byte {
	snapshot, err := f.Snapshot()
	f.must(err)
	defer snapshot.Close()
	var content bytes.Buffer
	if n, err := snapshot.WriteTo(&content); err != nil || n != snapshot.Size() || !bytes.Equal(snapshot.State, f.State()) {
		f.Fatalf("wrote %d of %d bytes under state %q: %v", n, snapshot.Size(), snapshot.State, err)
	}
	return content.Bytes()
}

func (f *fixture) sendSnapshot() error {
	snapshot, err := f.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	_, err = snapshot.WriteTo(io.Discard)
	return err
}

// freshFile returns a file with the range's content, in which both of bbolt's meta pages lead to that.
func (f *fixture) freshFile() []byte {
	var content bytes.Buffer
	f.must(f.Close())
	db, err := bolt.Open(f.path, 0o600, nil)
	f.must(err)
	f.must(db.View(func(tx *bolt.Tx) error {
		_, err := tx.WriteTo(&content)
		return err
	}))
	f.must(db.Close())
	return content.Bytes()
}

// damage changes the first byte of a value in the open file.
func (f *fixture) damage(value []byte) {
	content, err := os.ReadFile(f.path)
	f.must(err)
	handle, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	f.must(err)
	defer handle.Close()
	_, err = handle.WriteAt([]byte{^value[0]}, int64(bytes.Index(content, value)))
	f.must(err)
}

// readCopy opens a file with this content and reads all of it.
func readCopy(t *testing.T, store *Store, content []byte) (rows [][]byte, state string, err error) {
	path := filepath.Join(t.TempDir(), "range")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	r, err := store.Open(path, Hooks{})
	if err != nil {
		return nil, "", err
	}
	defer r.Close()
	page, err := r.Read(plainTable, scanOf(plainTable, plainValue), epoch, nil)
	for row := range page.All(1) {
		rows = append(rows, row[0])
	}
	return rows, string(r.State()), err
}

func TestChangedByteIsHarmlessOrReported(t *testing.T) {
	f, want := filledFixture(t)
	content, random, reported := f.freshFile(), rand.New(rand.NewPCG(1, 1)), 0
	for page := 0; page < len(content); page += file.PageBytes {
		// bbolt's headers and our small values are at the start of a page.
		for _, within := range []int{32, 200, 200, file.PageBytes} {
			damaged, at := bytes.Clone(content), page+random.IntN(within)
			damaged[at] ^= 1 << random.IntN(8)
			rows, state, err := readCopy(t, f.store, damaged)
			if errors.Is(err, ErrDamaged) {
				reported++
			} else if err != nil || state != "600" || !reflect.DeepEqual(rows, want) {
				t.Fatalf("with byte %d changed: %d rows, state %q, error %v", at, len(rows), state, err)
			}
		}
	}
	if reported < 100 {
		t.Errorf("only %d changes were reported", reported)
	}
}

func TestShortFileIsDamaged(t *testing.T) {
	f, _ := filledFixture(t)
	content := f.freshFile()
	for _, size := range []int{0, 100, 2 * file.PageBytes, 4 * file.PageBytes, len(content) / 2, len(content) - 1} {
		if _, _, err := readCopy(t, f.store, content[:size]); !errors.Is(err, ErrDamaged) {
			t.Errorf("cut to %d bytes: %v", size, err)
		}
	}
}

func TestStageRefusesAChangedOrShortSnapshot(t *testing.T) {
	f, rows := filledFixture(t)
	whole := f.snapshotBytes()
	changed := bytes.Clone(whole)
	changed[bytes.Index(changed, rows[599])] ^= 1
	for name, content := range map[string][]byte{"changed": changed, "empty": nil, "short": whole[:len(whole)-1]} {
		if err := Stage(filepath.Join(t.TempDir(), name), bytes.NewReader(content)); err == nil {
			t.Errorf("a snapshot that is %s was staged", name)
		}
	}
}

func TestDamageWhileOpenFailsTheRangeUntilInstall(t *testing.T) {
	damages := map[string]func(f *fixture, row []byte){
		"cut short": func(f *fixture, _ []byte) { f.must(os.Truncate(f.path, 4*file.PageBytes)) },
		"emptied":   func(f *fixture, _ []byte) { f.must(os.Truncate(f.path, 0)) },
		"changed":   (*fixture).damage,
	}
	finders := map[string]func(f *fixture) error{
		"read": func(f *fixture) error {
			_, err := f.Read(plainTable, scanOf(plainTable, plainValue), f.now, nil)
			return err
		},
		"snapshot": (*fixture).sendSnapshot,
		"merge": func(f *fixture) error {
			f.merge = newMerge(f.view.Load(), f.runs(plainTable))
			f.mergeStep()
			return f.view.Load().file.err()
		},
	}
	healthy, want := filledFixture(t)
	for damageName, damage := range damages {
		for finderName, find := range finders {
			t.Run(damageName+"/"+finderName, func(t *testing.T) {
				f, _ := filledFixture(t)
				damage(f, want[300])
				foundErr := find(f)
				_, applyErr := f.command(nil, nil, f.now)
				_, snapshotErr := f.Snapshot()
				for i, err := range []error{foundErr, <-f.failed, applyErr, snapshotErr, f.Flush()} {
					if !errors.Is(err, ErrDamaged) {
						t.Fatalf("error %d is %v", i, err)
					}
				}
				if f.copyFrom(healthy); !reflect.DeepEqual(f.values(plainTable, scanOf(plainTable, plainValue)), want) {
					t.Fatal("the installed rows differ")
				}
			})
		}
	}
}

func TestFlushIntoEmptiedFileFails(t *testing.T) {
	f, _ := filledFixture(t)
	f.must(os.Truncate(f.path, 0))
	if err := f.Flush(); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func TestOpenFileIsNotOpenedTwice(t *testing.T) {
	f := openFixture(t, manualStore(defaultTuning))
	if _, err := f.store.Open(f.path, Hooks{}); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "in use") {
		t.Fatal(err)
	}
}
