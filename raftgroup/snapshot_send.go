package raftgroup

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/hashicorp/raft"

	"flotilla/api/raftpb"
)

const (
	// More transfers at once would only share the disk and the network, and each holds a read transaction open.
	maxOutgoingSnapshots = 2
	// SnapshotPieceBytes is the most of a snapshot that one message holds.
	SnapshotPieceBytes = 256 << 10
)

// snapshotStore tells the library where its instance starts. The state machine's file is the only snapshot, so the
// library creates none: reclaim.go compacts the log, and snapshot_receive.go installs.
type snapshotStore struct{ start Position }

func (s snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if len(s.start) == 0 {
		return nil, nil
	}
	return []*raft.SnapshotMeta{{
		Version: raft.SnapshotVersionMax,
		Index:   s.start.Index(), Term: s.start.term(),
		Configuration: s.start.configuration(), ConfigurationIndex: s.start.configurationIndex(),
	}}, nil
}

// Open returns a placeholder, as the library calls it on every retry, even to a dead peer.
func (s snapshotStore) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta := &raft.SnapshotMeta{Version: raft.SnapshotVersionMax}
	return meta, placeholder{meta: meta}, nil
}

func (s snapshotStore) Create(raft.SnapshotVersion, uint64, uint64, raft.Configuration, uint64, raft.Transport) (raft.SnapshotSink, error) {
	return nil, errors.ErrUnsupported
}

// placeholder leads InstallSnapshot to the metadata from which the library then takes the follower's progress.
type placeholder struct {
	io.Reader
	meta *raft.SnapshotMeta
}

func (placeholder) Close() error { return nil }

func (t transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	r := t.group.reignOf(request.Term)
	if r == nil {
		return ErrNotLeader
	}
	f := r.follower(NodeID(id))
	return r.retry(f, func() bool {
		// A small request first, so that no file is opened for a replica that is not running.
		if !f.peer.hasRoom() && t.group.ownLog == nil || f.peer.ask(r.ctx, t.group.request(raftpb.Kind_KIND_CONFIRM, r.term)).Term == 0 {
			return false
		}
		index, reply, err := r.sendSnapshot(f)
		if err != nil {
			f.pin.Store(0)
			t.group.logger.Warn("cannot send a snapshot", "peer", id, "error", err)
			return false
		}
		if reply.Ok {
			f.match.Store(index)
			t.group.host.counts.snapshotsSent.Add(1)
		}
		data.(placeholder).meta.Index = index
		response.Term, response.Success = reply.Term, reply.Ok
		return true
	})
}

func (r *reign) sendSnapshot(f *follower) (index uint64, reply *raftpb.InstallSnapshotResponse, err error) {
	g, l := r.group, f.peer.link.Load()
	if l == nil {
		return 0, nil, errNoAnswer
	}
	// The link's silence is the transfer's timeout.
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()
	// A group with its own log is small, and others wait for it. So it takes no turn, and is not throttled.
	out := new(snapshotWriter)
	if g.ownLog == nil {
		out.throttle = g.host.config.Throttle
		select {
		case g.host.snapshotSlots <- struct{}{}:
			defer func() { <-g.host.snapshotSlots }()
		case <-ctx.Done():
			return 0, nil, ctx.Err()
		}
	}

	f.pin.Store(g.machine.Durable().Index())
	snapshot, err := g.openSnapshot()
	if err != nil {
		return 0, nil, err
	}
	defer snapshot.Close()
	index = snapshot.Position().Index()
	f.pin.Store(index)
	client, err := f.peer.client()
	if err != nil {
		return 0, nil, err
	}
	stream, err := client.InstallSnapshot(ctx, callOptions...)
	if err != nil {
		return 0, nil, err
	}
	g.logger.Info("sending a snapshot", "peer", f.peer.id, "index", index, "bytes", snapshot.Size())
	header := &raftpb.SnapshotHeader{Group: uint64(g.id), Term: r.term, Position: snapshot.Position(), Size: snapshot.Size()}
	out.stream = stream
	if out.err = stream.Send(&raftpb.InstallSnapshotRequest{Header: header}); out.err == nil {
		if _, err := snapshot.WriteTo(out); err != nil && out.err == nil {
			return 0, nil, err
		}
	}
	reply, err = stream.CloseAndRecv() // also tells why a send failed, which may be an early answer
	return index, reply, err
}

// openSnapshot flushes first, so that the snapshot has a position and is past any damaged entry.
func (g *Group) openSnapshot() (Snapshot, error) {
	if err := g.machine.Flush(); err != nil {
		return nil, err
	}
	snapshot, err := g.machine.OpenSnapshot()
	if err == nil && len(snapshot.Position()) == 0 {
		return nil, errors.Join(errors.New("nothing is applied yet"), snapshot.Close())
	}
	return snapshot, err
}

type snapshotWriter struct {
	stream   raftpb.RaftService_InstallSnapshotClient
	throttle func(context.Context, int) error
	checksum uint32
	err      error
}

func (w *snapshotWriter) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, SnapshotPieceBytes) {
		if w.throttle != nil {
			if w.err = w.throttle(w.stream.Context(), len(piece)); w.err != nil {
				break
			}
		}
		w.checksum = crc32.Update(w.checksum, castagnoli, piece)
		if w.err = w.stream.Send(&raftpb.InstallSnapshotRequest{Data: piece, Checksum: w.checksum}); w.err != nil {
			break
		}
		written += len(piece)
	}
	return written, w.err
}
