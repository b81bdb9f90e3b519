package importer

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"flotilla/api/token"
	"flotilla/cql/bulk"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

const (
	// Cassandra cuts pages by rows alone, and holds each in its heap. So they start small and grow towards pageBytes.
	firstPageRows, maxPageRows = 50, 5000
	pageBytes                  = 2 << 20
	// Pauses double, and add up to a minute: enough for a node's restart.
	readAttempts, firstPause = 8, 500 * time.Millisecond
)

// scanner reads one of Cassandra's tables. It is safe for concurrent use.
type scanner struct {
	source    *source
	table     *sourceTable
	statement string
	// width is the number of values in a row, among which each column has its place.
	width    int
	places   []place
	pageRows atomic.Int64
}

// place is where a column's value is in a row. If it is timed, its write time and TTL come next.
type place struct {
	*schema.Column
	at    int
	timed bool
}

func newScanner(source *source, table *sourceTable) *scanner {
	s := &scanner{source: source, table: table}
	s.pageRows.Store(firstPageRows)
	var selectors, key []string
	for _, column := range table.columns {
		name := types.QuoteName(column.Name)
		if column.Role == schema.PartitionKey {
			key = append(key, name)
		}
		// The driver takes a tuple apart, and loses whether it was null. One inside another stays whole.
		if column.Type.Kind == types.KindTuple {
			selectors, s.width = append(selectors, "("+name+", "+name+")"), s.width+1
		} else {
			selectors = append(selectors, name)
		}
		timed := !column.IsPrimaryKey() && !table.target.IsCounter() && (source.timesElements || !column.Type.MultiCell())
		s.places, s.width = append(s.places, place{column, s.width, timed}), s.width+1
		if timed {
			selectors, s.width = append(selectors, "writetime("+name+")", "ttl("+name+")"), s.width+2
		}
	}
	s.statement = fmt.Sprintf("SELECT %s FROM %s.%s WHERE token(%s) > ? AND token(%[4]s) <= ?",
		strings.Join(selectors, ", "), types.QuoteName(table.keyspace), types.QuoteName(table.name), strings.Join(key, ", "))
	return s
}

// raw takes a value as the server sent it.
type raw []byte

func (r *raw) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*r = data
	return nil
}

// pages yields each page of a span as blocks, after counting its rows.
func (s *scanner) pages(ctx context.Context, span token.Span, count *tally) iter.Seq2[[][]byte, error] {
	return func(yield func([][]byte, error) bool) {
		var blocks [][]byte
		c := newConverter(s, count, bulk.NewPacker(func(block []byte, _ int) error {
			blocks = append(blocks, bytes.Clone(block))
			return nil
		}))
		for pageState := []byte(nil); ; blocks = nil {
			rows, err := s.fetch(ctx, span, pageState, &c.now)
			if err == nil {
				pageState = bytes.Clone(rows.PageState())
				err = s.pack(rows, c)
			}
			if err != nil {
				err = fmt.Errorf("cannot read %s from Cassandra: %w", s.table, err)
			}
			if !yield(blocks, err) || err != nil || len(pageState) == 0 {
				return
			}
		}
	}
}

// fetch gets one page, and sets now to the second from which its TTLs count.
func (s *scanner) fetch(ctx context.Context, span token.Span, pageState []byte, now *int64) (*gocql.Iter, error) {
	for attempt, pause := 1, firstPause; ; attempt, pause = attempt+1, 2*pause {
		size := s.pageRows.Load()
		query := s.source.session.Query(s.statement, int64(span.Start), int64(span.End)).
			Consistency(s.source.consistency).PageSize(int(size)).PageState(pageState)
		if *now = s.source.now(); s.source.takesTime {
			query.WithNowInSeconds(int(*now))
		}
		rows := query.IterContext(ctx)
		if rows.NumRows() > 0 {
			return rows, nil
		}
		err := rows.Close()
		if err == nil || attempt == readAttempts || !mayPass(err) {
			return rows, err
		}
		s.pageRows.Store(max(size/4, 1))
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *scanner) pack(rows *gocql.Iter, c *converter) error {
	values, dest := make([][]byte, s.width), make([]any, s.width)
	for i := range values {
		dest[i] = (*raw)(&values[i])
	}
	size := 1
	for rows.Scan(dest...) {
		if err := c.convert(values); err != nil {
			return err
		}
		for _, value := range values {
			size += len(value) + 4
		}
	}
	if count := rows.NumRows(); count > 0 {
		s.pageRows.Store(max(1, min(int64(count)*pageBytes/int64(size), 4*s.pageRows.Load(), maxPageRows)))
	}
	if err := rows.Close(); err != nil {
		return err
	}
	return c.packer.Flush()
}
