package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"
	"time"

	pb "flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/cql/bulk"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

const (
	maxExamples = 5
	// The two sides are read at different moments, and on different clocks. What expires this soon is not compared.
	slackSeconds = 5
)

// verify reads a table again on both sides. It is never resumed, as Cassandra may have changed since an earlier run.
// The pieces that differ are left for the next import to copy.
func (m *importer) verify(ctx context.Context, j *job) error {
	var mu sync.Mutex
	example := func(r *row, finding string) {
		mu.Lock()
		defer mu.Unlock()
		if len(j.report.Examples) < maxExamples {
			j.report.Examples = append(j.report.Examples, "where "+bulk.Name(j.table.target, r.key, r.clustering)+", "+finding)
		}
	}
	checked := firstMarks()
	err := m.eachPiece(ctx, "Verifying", j, &checked, func(ctx context.Context, j *job, from mark, end token.Token, reached func(mark)) error {
		return m.verifyPiece(ctx, j, from, end, reached, example)
	})
	if err != nil {
		return err
	}
	j.report.Verified, j.report.Differences = true, m.state.sum(&checked).Differences
	for i, piece := range checked {
		if piece.Differences > 0 {
			j.progress.Copied[i] = mark{Through: pieceSpan(i).Start}
		}
	}
	if j.report.Differences > 0 && j.table.target.IsCounter() {
		delete(m.state.Tables, j.table.String()) // they may have been incremented here, so the next import asks first
	}
	return nil
}

func (m *importer) verifyPiece(ctx context.Context, j *job, from mark, end token.Token, reached func(mark), example func(*row, string)) error {
	span, count := token.Span{Start: from.Through, End: end}, newTally(from)
	theirs := newRowReader(func(yield func([]byte, error) bool) {
		for blocks, err := range j.pages(ctx, span, newTally(from)) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, block := range blocks {
				if !yield(block, nil) {
					return
				}
			}
		}
	})
	defer theirs.stop()
	ours := newRowReader(m.exported(ctx, j.table.target, span))
	defer ours.stop()
	for a, b := theirs.next(), ours.next(); theirs.err == nil && ours.err == nil; {
		if a == nil && b == nil {
			reached(count.finish(end))
			return nil
		}
		order, left, right := compareKeys(a, b), a, b
		if order < 0 {
			right = nil
		} else if order > 0 {
			left = nil
		}
		at := cmp.Or(left, right)
		count.enter(at.token)
		reached(count.safe)
		if !at.static {
			count.mark.Rows++
		}
		if finding := j.difference(left, right); finding != "" {
			count.mark.Differences++
			example(at, finding)
		}
		if left != nil {
			a = theirs.next()
		}
		if right != nil {
			b = ours.next()
		}
	}
	return cmp.Or(theirs.err, ours.err)
}

// exported yields the blocks of a span, as the cluster has them.
func (m *importer) exported(ctx context.Context, table *schema.Table, span token.Span) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := m.backup.Export(ctx, &pb.ExportRequest{TableId: uint32(table.ID), Start: int64(span.Start), End: int64(span.End)})
		for err == nil {
			var response *pb.ExportResponse
			if response, err = stream.Recv(); err == nil && !yield(response.Block, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// difference says how Cassandra's row and ours differ, or "". Either may be nil.
func (s *scanner) difference(theirs, ours *row) string {
	table, horizon := s.table.target, max(s.source.now(), time.Now().Unix())+slackSeconds
	a, b := theirs.outlasting(horizon), ours.outlasting(horizon)
	switch {
	case ours == nil && theirs.outlasts(horizon):
		return "the row is missing here"
	case theirs == nil && ours.outlasts(horizon):
		return "Cassandra has no such row"
	}
	for i := range max(len(a), len(b)) {
		if i >= len(a) || i >= len(b) || a[i].column != b[i].column {
			first := slices.MinFunc(slices.Concat(a[min(i, len(a)):], b[min(i, len(b)):]), compareCells)
			return fmt.Sprintf("the value of %s differs", table.ColumnByID(first.column).Name)
		}
		x, y, column := &a[i], &b[i], table.ColumnByID(a[i].column)
		apart := max(x.expires-y.expires, y.expires-x.expires)
		switch {
		case !bytes.Equal(x.value, y.value) || column.Type.Kind != types.KindList && !bytes.Equal(x.path, y.path):
			return fmt.Sprintf("the value of %s differs", column.Name)
		case x.timestamp == unknownTimestamp:
		case x.timestamp != y.timestamp:
			return fmt.Sprintf("%s was written at %d in Cassandra and at %d here", column.Name, x.timestamp, y.timestamp)
		case apart > slackSeconds || apart > 0 && s.source.takesTime:
			return fmt.Sprintf("%s expires at %d in Cassandra and at %d here", column.Name, x.expires, y.expires)
		}
	}
	return ""
}

// compareKeys puts nil last. A static row comes first, as its clustering key is empty.
func compareKeys(a, b *row) int {
	switch {
	case b == nil:
		return -1
	case a == nil:
		return 1
	}
	return cmp.Or(cmp.Compare(a.token, b.token), bytes.Compare(a.key, b.key), bytes.Compare(a.clustering, b.clustering))
}
