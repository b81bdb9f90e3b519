package raftgroup

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"

	"flotilla/api/raftpb"
)

type snapshotSource interface {
	Recv() (*raftpb.InstallSnapshotRequest, error)
}

func (h *Host) stagingDir() string { return filepath.Join(h.config.Dir, "staging") }

// emptyStagingDir keeps the folder itself, as a full disk may have no room to make it again.
func (h *Host) emptyStagingDir() error {
	err := os.MkdirAll(h.stagingDir(), 0o750)
	files, _ := os.ReadDir(h.stagingDir())
	for _, file := range files {
		err = errors.Join(err, os.Remove(filepath.Join(h.stagingDir(), file.Name())))
	}
	return err
}

func (s service) InstallSnapshot(stream raftpb.RaftService_InstallSnapshotServer) error {
	return s.handle(stream.Context(), func(from *peer) error {
		first, err := stream.Recv()
		if err != nil {
			return err
		}
		header := first.GetHeader()
		g := s.host.group(GroupID(header.GetGroup()))
		if g == nil || len(header.GetPosition()) == 0 {
			return fmt.Errorf("group %d is not running here, or the snapshot has no position", header.GetGroup())
		}
		if header.Term < g.votes.term() {
			return stream.SendAndClose(&raftpb.InstallSnapshotResponse{Term: g.votes.term()})
		}
		g.hearLeader(from, header.Term, 0)
		if err := g.receiveSnapshot(header, stream); err != nil {
			return err
		}
		term := max(header.Term, g.votes.term())
		return stream.SendAndClose(&raftpb.InstallSnapshotResponse{Term: term, Ok: term == header.Term})
	})
}

// receiveSnapshot returns nil once the replica durably holds the snapshot's position. The replica goes on running
// until the whole file is on disk and checked.
func (g *Group) receiveSnapshot(header *raftpb.SnapshotHeader, source snapshotSource) error {
	position := Position(header.Position)
	if err := position.check(); err != nil || g.alreadyHas(position) {
		return err
	}
	file, err := os.CreateTemp(g.host.stagingDir(), fmt.Sprintf("group-%d-", g.id))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	// Staging checks the file, as a sender's damage must not cost this replica its own state.
	if err := errors.Join(file.Close(), g.machine.Stage(file.Name(), &snapshotReader{source: source, size: header.Size})); err != nil {
		return err
	}
	g.host.crashPoint("snapshot-staged")

	return g.withoutInstance(func() error {
		if g.alreadyHas(position) {
			return nil
		}
		// The term is stored first, as a log may not hold entries of a term that the replica has not reached.
		if err := g.votes.update(func(state *raftpb.ReplicaState) { state.Term = max(state.Term, header.Term) }); err != nil {
			return err
		}
		if err := g.machine.Install(file.Name()); err != nil {
			return errors.Join(err, g.beginRebuild(nil))
		}
		g.host.crashPoint("snapshot-installed")
		g.resetTo(position)
		g.host.counts.snapshotsInstalled.Add(1)
		g.logger.Info("installed a snapshot", "index", position.Index(), "bytes", header.Size)
		mustStore(g.votes.update(func(state *raftpb.ReplicaState) { state.NeedsSnapshot = false }))
		return nil
	})
}

// alreadyHas guards against an old or repeated snapshot, which would take the state machine back and erase entries
// that this replica has acknowledged.
func (g *Group) alreadyHas(position Position) bool {
	if position.Index() > g.Applied() && !holds(g.log, position) {
		return false
	}
	g.log.Sync()
	return true
}

// snapshotReader passes on only pieces that pass their checksum, and ends with io.EOF only at the promised size.
type snapshotReader struct {
	source         snapshotSource
	size, received int64
	checksum       uint32
	unread         []byte
}

func (r *snapshotReader) Read(into []byte) (int, error) {
	for len(r.unread) == 0 {
		piece, err := r.source.Recv()
		r.received += int64(len(piece.GetData()))
		if r.received > r.size || errors.Is(err, io.EOF) && r.received < r.size {
			return 0, fmt.Errorf("the snapshot has %d bytes instead of %d", r.received, r.size)
		} else if err != nil {
			return 0, err
		}
		if r.checksum = crc32.Update(r.checksum, castagnoli, piece.Data); r.checksum != piece.Checksum {
			return 0, fmt.Errorf("the snapshot fails its checksum before byte %d", r.received)
		}
		r.unread = piece.Data
	}
	count := copy(into, r.unread)
	r.unread = r.unread[count:]
	return count, nil
}
