package storage

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	"flotilla/cql/schema"
	"flotilla/cql/vector"
	"flotilla/storage/file"
	"flotilla/storage/ivf"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

const (
	// A piece is built in memory and committed whole. Larger ones would make searches faster.
	maxPieceBytes = 24 << 20
	// pieceBuildTime is about what the largest takes.
	pieceBuildTime = time.Second
	// A piece covers at most this much of a run, and a merge's output gets one whenever it has that much.
	maxCoveredBytes = 128 << 20
)

// vectorIndexes yields each vector index of the tables that an edition has rows of.
func (r *Range) vectorIndexes(edition *file.Edition) iter.Seq2[*schema.Table, *schema.Index] {
	return func(yield func(*schema.Table, *schema.Index) bool) {
		for id, tree := range edition.Trees {
			table := r.describe(id)
			if table == nil || tree.Dropped {
				continue
			}
			for _, index := range table.Indexes {
				if index.IsVector() && !yield(table, index) {
					return
				}
			}
		}
	}
}

// vectorRound gives each range one step.
func (s *Store) vectorRound() (worked bool) {
	for _, r := range s.openRanges() {
		worked = r.vectorStep() || worked
	}
	return worked
}

// vectorStep does one transaction towards pieces that cover all that is indexed and nothing else, and reports whether
// there was any.
func (r *Range) vectorStep() bool {
	f, change, err := r.planPieces()
	if change != nil {
		r.merging.Lock() // keeps the file from being replaced
		if r.view.Load().file == f && f.err() == nil {
			err = r.commit(func(*file.Contents) *file.Change { return change })
		}
		r.merging.Unlock()
		wake(r.store.mergeDue)
	}
	if errors.Is(err, ErrNoSpace) {
		r.store.rest()
	} else if err != nil && change != nil {
		r.fail(f, fmt.Errorf("index the vectors of %s: %w", r.path, err))
	}
	return change != nil && err == nil
}

// buffersVectors reports whether the buffer has so many indexed vectors that searches would gain from a flush.
func (r *Range) buffersVectors(v *view) bool {
	for id, buffered := range v.active.Tables() {
		if size, _ := buffered.Estimate(); size > file.SegmentBytes {
			if table := r.describe(id); table != nil && slices.ContainsFunc(table.Indexes, (*schema.Index).IsVector) {
				return true
			}
		}
	}
	return false
}

// planPieces returns the next change to a file's pieces, or nil. It holds no lock while it builds.
func (r *Range) planPieces() (f *openFile, change *file.Change, err error) {
	v, err := r.hold()
	if err != nil {
		return nil, nil, err
	}
	defer r.release(v, &err)
	defer file.Recover(&err, debug.SetPanicOnFault(true))
	if unwanted := r.unwantedPieces(v.edition); unwanted != nil {
		return v.file, &file.Change{RemovedPieces: unwanted}, nil
	}
	for table, index := range r.vectorIndexes(v.edition) {
		subject := subjectOf(index)
		for _, source := range v.edition.Trees[table.ID].Runs {
			if left := uncoveredBytes(v.edition, source, subject); left == 0 || left < maxCoveredBytes && r.isGrowing(source) {
				continue
			}
			var column vectorColumn
			column.reset(table, subject, row.SecondsOf(v.edition.Clock))
			built := column.buildPiece(v.edition, source, r.store.tuning.pieceVectors)
			return v.file, &file.Change{AddedPieces: []file.BuiltPiece{built}}, nil
		}
	}
	return nil, nil, nil
}

// unwantedPieces returns those of dropped indexes. After a restart the descriptors may be older than the pieces.
func (r *Range) unwantedPieces(edition *file.Edition) (unwanted []*file.Piece) {
	for _, p := range edition.Pieces {
		table := r.describe(p.Run.Table)
		if table == nil || table.Version <= p.TableVersion {
			continue
		}
		if index := table.VectorIndex(p.Column); index == nil || subjectOf(index) != p.Subject {
			unwanted = append(unwanted, p)
		}
	}
	return unwanted
}

// isGrowing reports whether a merge is adding to a run.
func (r *Range) isGrowing(output *run.Run) bool {
	r.merging.Lock()
	defer r.merging.Unlock()
	for m := r.merge; m != nil; m = m.paused {
		if m.output == output.ID {
			return true
		}
	}
	return false
}

// outrunsPieces reports whether the merge under way should wait for its output to be indexed, as searches read all
// that is not. The caller holds merging.
func (r *Range) outrunsPieces(v *view) bool {
	if m := r.merge; m != nil && len(m.segments) > 0 {
		for table, index := range r.vectorIndexes(v.edition) {
			if table.ID == m.output.Table &&
				uncoveredBytes(v.edition, run.New(m.output, m.segments, nil), subjectOf(index)) > maxCoveredBytes*5/4 {
				return true
			}
		}
	}
	return false
}

// buildPiece indexes the next stretch of a run.
func (c *vectorColumn) buildPiece(edition *file.Edition, r *run.Run, maxVectors int) file.BuiltPiece {
	p := file.PieceDescriptor{Subject: c.Subject, Run: r.ID, TableVersion: c.table.Version, First: uncovered(edition, r, c.Subject)}
	if previous := lastPiece(edition, r.ID, c.Subject); previous != nil {
		p.Number = previous.Number + 1
	}
	var covered int64
	for _, s := range r.Segments[r.Search(p.First):] {
		p.Last = s.Last
		if covered += s.Stats.Bytes; covered >= maxCoveredBytes {
			break
		}
	}
	dimensions, count, size := c.column.Type.Dimension, 0, 0
	var source run.Cursor
	source.Open(r, edition, nil)
	c.each(&source, p.First, func(key, value []byte) bool {
		if bytes.Compare(key, p.Last) > 0 {
			return false
		}
		if len(value) == 4*dimensions && vector.Check(value, c.Similarity) == nil {
			count, size = count+1, size+ivf.VectorBytes(dimensions, key)
		}
		if count == maxVectors || size >= maxPieceBytes {
			p.Last = bytes.Clone(key)
			return false
		}
		return true
	})
	var data []byte
	p.Layout, data = ivf.Build(dimensions, count, c.vectors(edition, r, p.First, p.Last))
	return file.BuiltPiece{Piece: &file.Piece{PieceDescriptor: p}, Data: data}
}

// followPieces adds to a change the pieces that a copy lacks, in order and up to the size of that many segments, and removes
// those that the source has dropped. change.Trees must be complete. It returns the bytes that are left to copy.
func (c *spanCopy) followPieces(source *file.Edition, change *file.Change, segments int) (leftBytes int64) {
	for _, p := range c.edition.Pieces {
		if !slices.ContainsFunc(source.Pieces, p.IsCopyOf) {
			change.RemovedPieces = append(change.RemovedPieces, p)
		}
	}
	for _, p := range source.Pieces {
		switch {
		case row.Token(p.First) > c.span.End || !p.Serves(change.Trees) || slices.ContainsFunc(c.edition.Pieces, p.IsCopyOf):
		case segments <= 0:
			leftBytes += int64(p.Bytes)
		default:
			segments -= 1 + p.Bytes/file.SegmentBytes
			twin := &file.Piece{PieceDescriptor: p.PieceDescriptor}
			change.AddedPieces = append(change.AddedPieces, file.BuiltPiece{Piece: twin, Data: source.PieceBytes(p)})
		}
	}
	return leftBytes
}
