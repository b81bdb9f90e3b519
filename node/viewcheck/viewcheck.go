// Package viewcheck compares a materialized view with its table through ordinary reads, while both take writes.
//
// One scan of each sums up the rows' hashes in buckets. Only if some sums differ are both scanned again, and each
// row in those buckets looked up on the other side. A row differs if its base row holds still and its copy does
// not catch up.
package viewcheck

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"time"

	"golang.org/x/sync/errgroup"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/view"
)

const (
	buckets = 1 << 16
	// Lookups wait for the network, not the processor.
	lookupsAtOnce = 32
	// A copy outlasts a change of leader at both ends within this time.
	catchUp      = 5 * time.Second
	recheckEvery = 50 * time.Millisecond
)

// ErrDiffers marks the error that names a row which the view lacks, has wrong, or should not have.
var ErrDiffers = errors.New("the view differs from its table")

// Reader is the part of cluster.Partitions that reads.
type Reader interface {
	Read(read *partition.Read, done func(partition.Page, error))
	Spans(span token.Span) []token.Span
}

type checker struct {
	*view.View
	reader Reader
	// outputs are the view's columns and then their write times. They serve for both sides.
	outputs []partition.Output
}

// Check returns the number of the view's rows, or the first difference, or the error of a read.
func Check(ctx context.Context, reader Reader, v *view.View) (rows int64, err error) {
	c := checker{View: v, reader: reader}
	for _, column := range v.Table.Columns {
		c.outputs = append(c.outputs, partition.Output{Kind: partition.Value, Column: column.ID})
	}
	for _, column := range v.Table.Regular {
		c.outputs = append(c.outputs, partition.Output{Kind: partition.WriteTime, Column: column.ID})
	}
	seed, sums := maphash.MakeSeed(), new([buckets]uint64)
	err = c.scanBoth(ctx, func(table *schema.Table, row []byte) {
		if hash := maphash.Bytes(seed, row); table == v.Base {
			sums[hash%buckets] -= hash
		} else {
			sums[hash%buckets] += hash
			rows++
		}
	})
	if err != nil || *sums == [buckets]uint64{} {
		return rows, err
	}
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(lookupsAtOnce)
	err = c.scanBoth(ctx, func(_ *schema.Table, row []byte) {
		if sums[maphash.Bytes(seed, row)%buckets] != 0 {
			row = bytes.Clone(row)
			lookups.Go(func() error { return c.compare(ctx, row) })
		}
	})
	if found := lookups.Wait(); found != nil {
		return rows, found
	}
	return rows, err
}

// placed is a row of outputs, with its place on each side.
type placed struct {
	base, copied view.Place
	outputs      [][]byte
	values       view.Values
}

// find reads the first of some rows, returns the rest, and reports whether the view should have that row.
func (c checker) find(p *placed, rows []byte) (rest []byte, belongs bool) {
	if p.outputs == nil {
		p.outputs, p.values = make([][]byte, len(c.outputs)), make(view.Values, c.Base.NextColumnID)
	}
	rest = partition.CutRow(rows, p.outputs)
	for i, column := range c.Table.Columns {
		p.values[column.ID] = p.outputs[i]
	}
	return rest, errors.Join(p.base.Find(c.Base, p.values), p.copied.Find(c.Table, p.values)) == nil && c.Admits(p.values, p.base.Clustering)
}

// scanBoth visits the table's rows that belong in the view, and then all of the view's.
func (c checker) scanBoth(ctx context.Context, visit func(table *schema.Table, row []byte)) error {
	var p placed
	for _, table := range []*schema.Table{c.Base, c.Table} {
		for start := token.Min; start < token.Max; {
			read := partition.Read{Span: c.reader.Spans(token.Span{Start: start, End: token.Max})[0], Slices: []partition.Slice{{}}}
			for more := true; more; more = read.After != nil {
				rows, err := c.read(ctx, table, &read)
				if err != nil {
					return err
				}
				for len(rows) > 0 {
					rest, belongs := c.find(&p, rows)
					if belongs || table == c.Table {
						visit(table, rows[:len(rows)-len(rest)])
					}
					rows = rest
				}
			}
			start = read.Span.End
		}
	}
	return nil
}

// read returns one page's rows, and leaves in read where to go on.
func (c checker) read(ctx context.Context, table *schema.Table, read *partition.Read) (rows []byte, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	read.Consistency, read.Table, read.Outputs = partition.Quorum, partition.Ref(table), c.outputs
	var next *partition.Position
	done := make(chan error, 1)
	c.reader.Read(read, func(page partition.Page, err error) {
		if rows = bytes.Clone(page.Rows); page.Next != nil {
			next = new(*page.Next)
			next.Key, next.Clustering = bytes.Clone(next.Key), bytes.Clone(next.Clustering)
		}
		done <- err
	})
	err = <-done
	read.After = next
	return rows, err
}

func (c checker) readRow(ctx context.Context, table *schema.Table, at *view.Place) ([]byte, error) {
	return c.read(ctx, table, &partition.Read{Key: at.Key, Token: at.Token, Slices: []partition.Slice{partition.PrefixSlice(at.Clustering)}})
}

// compare looks at both places of a row that a scan has met on either side.
func (c checker) compare(ctx context.Context, scanned []byte) error {
	var at, now placed
	c.find(&at, scanned)
	original, err := c.readRow(ctx, c.Base, &at.base)
	if err != nil {
		return err
	}
	wanted := original
	if _, belongs := c.find(&now, original); !belongs || !bytes.Equal(now.copied.Key, at.copied.Key) ||
		!bytes.Equal(now.copied.Clustering, at.copied.Clustering) {
		wanted = nil
	}
	for began := time.Now(); ; time.Sleep(recheckEvery) {
		copied, err := c.readRow(ctx, c.Table, &at.copied)
		if err != nil || bytes.Equal(copied, wanted) {
			return err
		}
		// A row that is written meanwhile is copied anew.
		if latest, err := c.readRow(ctx, c.Base, &at.base); err != nil || !bytes.Equal(latest, original) {
			return err
		}
		if time.Since(began) > catchUp {
			return difference(wanted, copied, at.base.Token)
		}
	}
}

// difference names the row by its token alone, as whoever may verify need not be allowed to read.
func difference(wanted, copied []byte, t token.Token) error {
	fault := "has another value or write time for a row"
	if len(wanted) == 0 {
		fault = "has a row that it should not"
	} else if len(copied) == 0 {
		fault = "lacks a row"
	}
	return fmt.Errorf("%w: it %s, of the table's partition with the token %d", ErrDiffers, fault, t)
}
