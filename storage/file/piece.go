package file

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"flotilla/cql/schema"
	"flotilla/storage/ivf"
	"flotilla/storage/run"
)

// Subject is what a vector index covers, and how it measures.
type Subject struct {
	Column     schema.ColumnID   `json:"column"`
	Similarity schema.Similarity `json:"similarity"`
}

// PieceDescriptor is what the manifest says of a Piece.
type PieceDescriptor struct {
	Subject
	ivf.Layout
	Run    run.ID `json:"run"`
	Number uint32 `json:"number"`
	// TableVersion is that of a descriptor that has the index.
	TableVersion schema.Version `json:"table_version"`
	// First and Last bound the keys that were read.
	First []byte `json:"first"`
	Last  []byte `json:"last"`
}

// Piece is a vector index over a stretch of one run. Each replica derives its own, so they are in no hash.
//  1. The pieces of one run and subject ascend, and leave out no key of the run before the last one's end.
//  2. A piece goes in the commit that takes the last of its keys from the run. Until then it may have keys that
//     a merge or a split has taken.
type Piece struct {
	PieceDescriptor
	index atomic.Pointer[ivf.Index]
}

// BuiltPiece is a new piece with its bytes.
type BuiltPiece struct {
	*Piece
	Data []byte
}

// name is a segment's, followed by | column: 4 | similarity |.
func (p *Piece) name() []byte {
	return append(binary.BigEndian.AppendUint32(segmentName(run.Name{Run: p.Run, Number: p.Number}), uint32(p.Column)), p.Similarity...)
}

// IsCopyOf reports whether two pieces of different files are the same.
func (p *Piece) IsCopyOf(other *Piece) bool {
	return p.Run == other.Run && p.Subject == other.Subject && p.Number == other.Number && bytes.Equal(p.Last, other.Last)
}

// Index returns the piece's inverted file. It panics as reading a segment does.
func (p *Piece) Index(e *Edition) *ivf.Index {
	index := p.index.Load()
	if index == nil {
		index = ivf.Open(p.Layout, e.PieceBytes(p))
		p.index.Store(index)
	}
	return index
}

// PieceBytes is SegmentBytes for a piece.
func (e *Edition) PieceBytes(p *Piece) []byte { return e.largeValue(p.name()) }

// Serves reports whether the piece's run is among the trees, and has keys that the piece covers.
func (p *Piece) Serves(trees map[schema.TableID]Tree) bool {
	return slices.ContainsFunc(trees[p.Run.Table].Runs, func(r *run.Run) bool {
		return r.ID == p.Run && bytes.Compare(r.Start(), p.Last) <= 0
	})
}

// changePieces brings contents.Pieces in line with a change and with contents.Trees.
func changePieces(segments *bolt.Bucket, change *Change, contents *Contents) error {
	var kept []*Piece
	for _, p := range contents.Pieces {
		if p.Serves(contents.Trees) && !slices.Contains(change.RemovedPieces, p) {
			kept = append(kept, p)
		} else if err := segments.DeleteBucket(p.name()); err != nil {
			return fmt.Errorf("%w: piece %x: %w", ErrDamaged, p.name(), err)
		}
	}
	for _, p := range change.AddedPieces {
		if !p.Serves(contents.Trees) {
			continue
		}
		if err := putLarge(segments, p.name(), p.Data); err != nil {
			return err
		}
		kept = append(kept, p.Piece)
	}
	contents.Pieces = kept
	return nil
}
