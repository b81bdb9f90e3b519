package storage

import (
	"math"
	"os"
	"runtime/debug"

	"flotilla/api/token"
	"flotilla/cql/schema"
	"flotilla/storage/file"
	"flotilla/storage/row"
	"flotilla/storage/run"
)

// spanCopy is a new file that follows a range's own, and holds its keys in one span. Segments are in token order,
// so all are copied undecoded but the one in each run that straddles an end of the span.
//  1. A run loses segments only at its front and gains them only at its back, so its copies are numbered without gaps.
type spanCopy struct {
	span    token.Span
	path    string
	file    *file.File
	edition *file.Edition
	// describe is as Hooks.Table.
	describe func(schema.TableID) *schema.Table

	// copies has the source's segments that are done. Those with no key in the span map to nil.
	copies  map[*run.Segment]*run.Segment
	numbers map[run.ID]uint32 // of each run's next copy
}

func (r *Range) newSpanCopy(path string, span token.Span) (c *spanCopy, err error) {
	c = &spanCopy{span: span, path: path, describe: r.describe, numbers: map[run.ID]uint32{}}
	if err = os.RemoveAll(path); err == nil {
		c.file, c.edition, err = file.Open(path)
	}
	return c, err
}

// close leaves the file under whatever name it has.
func (c *spanCopy) close() error {
	if c.edition == nil {
		return nil
	}
	c.edition.Release()
	c.edition = nil
	return c.file.Close()
}

// follow commits up to that many of the segments that the copy lacks, with the given state, and drops those that
// merges have removed from the source. It returns the bytes that are left to copy. After an error, start over.
func (c *spanCopy) follow(source *file.Edition, segments int, state []byte) (leftBytes int64, err error) {
	defer file.Recover(&err, debug.SetPanicOnFault(true))
	change := &file.Change{Checkpoint: true, State: state, Clock: source.Clock, Trees: map[schema.TableID]file.Tree{}}
	for table := range c.edition.Trees {
		change.Trees[table] = file.Tree{}
	}
	copies := make(map[*run.Segment]*run.Segment, len(c.copies))
	for table, tree := range source.Trees {
		if tree.Dropped {
			continue
		}
		var runs []*run.Run
		for _, r := range tree.Runs {
			var copied []*run.Segment
			for _, s := range r.Segments {
				twin, done := c.copies[s]
				switch {
				case done || !meets(c.span, s):
				case len(change.Added) >= segments:
					leftBytes += s.Stats.Bytes
					continue
				default:
					twin = c.add(change, source, s)
				}
				if copies[s] = twin; twin != nil {
					copied = append(copied, twin)
				}
			}
			runs = append(runs, run.New(r.ID, copied, r.Floor))
		}
		change.Trees[table] = withRuns(tree, runs)
	}
	for s, twin := range c.copies {
		if _, kept := copies[s]; !kept && twin != nil {
			change.Removed = append(change.Removed, twin)
		}
	}
	if leftBytes == 0 {
		leftBytes = c.followPieces(source, change, segments-len(change.Added))
	}
	if len(change.Added)+len(change.Removed)+len(change.AddedPieces)+len(change.RemovedPieces) == 0 && state == nil {
		return leftBytes, nil
	}
	edition, err := c.file.Commit(c.edition, change)
	if err != nil {
		return 0, err
	}
	c.edition.Release()
	c.edition, c.copies = edition, copies
	return leftBytes, nil
}

// complete copies all that is left, and stores a state.
func (c *spanCopy) complete(source *file.Edition, state []byte) error {
	_, err := c.follow(source, math.MaxInt, append([]byte{}, state...))
	return err
}

func meets(span token.Span, s *run.Segment) bool {
	return row.Token(s.Last) > span.Start && row.Token(s.First) <= span.End
}

func encloses(span token.Span, s *run.Segment) bool {
	return span.Contains(row.Token(s.First)) && span.Contains(row.Token(s.Last))
}

// add puts a segment's part of the span into a change, and returns it, or nil if there is none.
func (c *spanCopy) add(change *file.Change, source *file.Edition, s *run.Segment) *run.Segment {
	var built run.Built
	if encloses(c.span, s) {
		// The checksums go along, so damage is found in the copy as it would have been in the source.
		built.Segment = &run.Segment{Run: s.Run, Layout: s.Layout, Stats: s.Stats, First: s.First, Last: s.Last}
		built.Bytes = source.SegmentBytes(s)
		source.ReadAhead(built.Bytes)
	} else if built = cutSegment(source, s, c.span, c.describe(s.Run.Table)); built.Segment == nil {
		return nil
	}
	built.Number = c.numbers[s.Run]
	c.numbers[s.Run]++
	change.Added = append(change.Added, built)
	return built.Segment
}

// cutSegment builds one segment from the entries of s that are in a span, with the postings of a table's indexes.
func cutSegment(source *file.Edition, s *run.Segment, span token.Span, table *schema.Table) run.Built {
	var builder run.Builder
	builder.Reset(run.Sizes{BlockBytes: defaultTuning.BlockBytes, SegmentBytes: math.MaxInt}, s.Run, s.Number)
	builder.Index(table, row.SecondsOf(source.Clock))
	var cursor run.Cursor
	var versions []row.Version
	cursor.Open(run.New(s.Run, []*run.Segment{s}, nil), source, nil)
	for key := cursor.Seek(row.AppendToken(nil, span.Start+1)); key != nil && row.Token(key) <= span.End; key = cursor.Next() {
		versions = cursor.AppendVersions(versions[:0])
		builder.Add(key, versions[0], 0)
	}
	built := builder.Finish()
	if len(built) == 0 {
		return run.Built{}
	}
	// Only the flush could tell how many older rows these entries delete.
	stats := &built[0].Stats
	stats.Deletes = max(stats.Deletes, s.Stats.Deletes*stats.Entries/s.Stats.Entries)
	return built[0]
}
