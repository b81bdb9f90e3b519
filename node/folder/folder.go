// Package folder owns a node's data folder: its lock, the node's identity, and small files that are replaced
// whole. Range files and the Raft log, which also live there, belong to storage and raftgroup.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"flotilla/api/disk"
	"flotilla/api/peerpb"
)

// ErrLocked means that another process is using the folder.
var ErrLocked = errors.New("is in use by another Flotilla process")

// Folder is an open, locked data folder.
type Folder struct {
	path string
	lock *os.File

	mu       sync.Mutex
	identity *peerpb.Identity
}

// Open locks the folder at path, making it and a new identity if it has none.
func Open(path string) (*Folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(path, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w", err)
	}
	f := &Folder{path: path, lock: lock}
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		err = fmt.Errorf("the data folder %s %w", path, ErrLocked)
	}
	if err == nil {
		_, _ = fmt.Fprintf(lock, "%-10d\n", os.Getpid()) // it is only for operators, and the disk may be full
		err = f.loadIdentity()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return f, nil
}

func (f *Folder) loadIdentity() error {
	f.identity = new(peerpb.Identity)
	err := ReadRecord(f.Path("identity"), f.identity)
	if err == nil && f.identity.Decommissioned && f.identity.Genesis != nil {
		return f.renew()
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A new id over old votes and rows would let one replica count twice.
	if _, err := os.Stat(f.RaftDir()); err == nil {
		return fmt.Errorf("the data folder %s holds data but no identity file: restore that file, or empty the folder", f.path)
	}
	return f.UpdateIdentity(func(identity *peerpb.Identity) error {
		identity.NodeId = uuid.NewString()
		return nil
	})
}

// renew makes a new node of one that was decommissioned, and so has handed over all that it held.
func (f *Folder) renew() error {
	err := errors.Join(os.RemoveAll(f.RaftDir()), os.RemoveAll(f.Path("ranges")), os.RemoveAll(f.Path("metadata")), disk.SyncDir(f.path))
	if err != nil {
		return err
	}
	return f.UpdateIdentity(func(identity *peerpb.Identity) error {
		identity.NodeId, identity.PledgedClusterId, identity.Genesis = uuid.NewString(), "", nil
		return nil
	})
}

// Path returns the path of a file in the folder, or of the folder itself.
func (f *Folder) Path(name ...string) string {
	return filepath.Join(append([]string{f.path}, name...)...)
}

// RaftDir is where terms, votes and logs are kept.
func (f *Folder) RaftDir() string { return f.Path("raft") }

// Identity returns the stored identity, which the caller must not change.
func (f *Folder) Identity() *peerpb.Identity {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.identity
}

// UpdateIdentity durably stores what change makes of the identity, unless change fails.
func (f *Folder) UpdateIdentity(change func(*peerpb.Identity) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := proto.CloneOf(f.identity)
	if err := change(next); err != nil {
		return err
	}
	if err := WriteRecord(f.Path("identity"), next); err != nil {
		return err
	}
	f.identity = next
	return nil
}

// Close releases the lock.
func (f *Folder) Close() error { return f.lock.Close() }
