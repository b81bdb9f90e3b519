package replica

import (
	"io"
	"os"

	"flotilla/raftgroup"
	"flotilla/storage"
)

// machine is the face that a Replica shows to its Raft group.
type machine Replica

func (m *machine) Apply(entry *raftgroup.Entry) { (*Replica)(m).apply(entry) }
func (m *machine) Durable() raftgroup.Position  { return *m.durable.Load() }
func (m *machine) Flush() error                 { return (*Replica)(m).Flush() }

func (m *machine) OpenSnapshot() (raftgroup.Snapshot, error) {
	file, err := m.rows.Snapshot()
	if err != nil {
		return nil, err
	}
	return snapshot{file}, nil
}

func (m *machine) Stage(path string, snapshot io.Reader) error { return storage.Stage(path, snapshot) }

func (m *machine) Install(staged string) error {
	r := (*Replica)(m)
	r.failed.Store(true) // a read must not pair the new rows with the old span
	if err := r.rows.Install(staged, r.restore); err != nil {
		return err
	}
	if err := os.RemoveAll(r.damagedPath()); err != nil {
		return err
	}
	r.failed.Store(false)
	return nil
}

type snapshot struct{ *storage.Snapshot }

func (s snapshot) Position() raftgroup.Position { return positionOf(s.State) }
