package replica

import (
	"bytes"
	"errors"
	"path/filepath"
	"runtime"
	"testing"

	"flotilla/api/peerpb"
	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/node/command"
	"flotilla/node/link"
	"flotilla/raftgroup"
	"flotilla/storage"
)

// lastReply is a link.Replier.
type lastReply struct{ status link.Status }

func (l *lastReply) Reply(_ uint64, status link.Status, _ []byte) { l.status = status }

// A follower that missed a split gets the parent's narrowed rows a moment before its narrowed span.
func TestAReadThatRacesASnapshotFromAfterASplitIsTurnedAway(t *testing.T) {
	b := newBench(t, 0, 2)
	b.define("CREATE TABLE t (k int PRIMARY KEY, v int)")
	const insert = "INSERT INTO t (k, v) VALUES (1, 1)"
	b.write(insert)
	leader, follower, written := b.replicas[0], b.replicas[1], b.bind(insert)[0]
	host, err := raftgroup.Open(raftgroup.Config{Dir: t.TempDir()})
	b.must(err)
	defer host.Close()
	follower.config.Host = host
	expect := func(when string, want link.Status) {
		var reply lastReply
		read := &partition.Read{Table: written.Table, Token: written.Token, Key: written.Key}
		if follower.newTask(link.Call{Payload: partition.AppendRead(nil, read)}, &reply).confirmed(nil); reply.status != want {
			t.Errorf("%s the snapshot, a read of the child's row came to %v, not %v", when, reply.status, want)
		}
	}

	b.replicas = b.replicas[:1]
	leader.config.StartChild = func(_ *peerpb.ChildRange, _ raftgroup.NodeID, place func(string) error) error {
		return place(filepath.Join(t.TempDir(), "child"))
	}
	b.apply(command.New(command.Split, &peerpb.Split{Child: &peerpb.ChildRange{Id: 3, Start: int64(token.Min), End: int64(written.Token)}}))
	snapshot, err := leader.rows.Snapshot()
	b.must(err)
	var sent bytes.Buffer
	_, err = snapshot.WriteTo(&sent)
	staged := filepath.Join(t.TempDir(), "staged")
	b.must(errors.Join(err, snapshot.Close(), storage.Stage(staged, &sent)))

	expect("before", link.OK)
	installed := make(chan error, 1)
	follower.mu.Lock() // holds the install between the rows and the state
	go func() { installed <- (*machine)(follower).Install(staged) }()
	for len(installed) == 0 && !bytes.Equal(follower.rows.State(), snapshot.State) {
		runtime.Gosched()
	}
	expect("during", link.Redirect)
	follower.mu.Unlock()
	b.must(<-installed)
	expect("after", link.Moved)
}
