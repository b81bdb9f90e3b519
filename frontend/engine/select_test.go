package engine

import (
	"bytes"
	"cmp"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/plan"
	"flotilla/cql/schema"
	"flotilla/cql/types"
	"flotilla/frontend/cluster"
)

// pagedTable serves reads of (p int, a int, b int, s int static, v blob, PRIMARY KEY (p, a, b)) from memory.
type pagedTable struct {
	cluster.Partitions
	table      *schema.Table
	partitions []pagedPartition // in ring order
	spanCount  int
	// pageRows, unless 0, cuts pages short as a busy replica does.
	pageRows int
	// failAt, unless 0, is the read that times out.
	failAt       int64
	reads, given atomic.Int64
}

type pagedPartition struct {
	key    []byte
	static *partition.Row
	rows   []partition.Row
}

// newPagedTable gives partition p the rows (i/3, i%3) for i below rows(p), and to each odd one a static value.
func newPagedTable(partitions int, rows func(p int) int, value []byte) *pagedTable {
	t := &pagedTable{spanCount: 1, table: schema.NewTable(schema.Table{ID: 1, Keyspace: "ks", Name: "t", Columns: []*schema.Column{
		{ID: 0, Name: "p", Type: types.Int, Role: schema.PartitionKey},
		{ID: 1, Name: "a", Type: types.Int, Role: schema.Clustering},
		{ID: 2, Name: "b", Type: types.Int, Role: schema.Clustering, Position: 1},
		{ID: 3, Name: "s", Type: types.Int, Role: schema.Static},
		{ID: 4, Name: "v", Type: types.Blob, Role: schema.Regular},
	}})}
	for p := range partitions {
		made := pagedPartition{key: types.EncodeInt(int32(p))}
		if p%2 == 1 {
			made.static = &partition.Row{Cells: []partition.Cell{{Column: 3, Value: made.key}}}
		}
		for i := range int32(rows(p)) {
			clustering := partition.AppendClustering(nil, t.table, [][]byte{types.EncodeInt(i / 3), types.EncodeInt(i % 3)})
			made.rows = append(made.rows, partition.Row{Clustering: clustering, Cells: []partition.Cell{{Column: 4, Value: value}}})
		}
		t.partitions = append(t.partitions, made)
	}
	slices.SortFunc(t.partitions, func(a, b pagedPartition) int { return cmp.Compare(token.Of(a.key), token.Of(b.key)) })
	return t
}

// mixedPagedTable has partitions of 0 to 6 rows. Partition 7 has only a static value.
func mixedPagedTable() *pagedTable {
	return newPagedTable(16, func(p int) int { return p % 7 }, []byte{1})
}

func (t *pagedTable) Spans(span token.Span) (spans []token.Span) {
	width := token.Token(^uint64(0) / uint64(t.spanCount))
	for i := range token.Token(t.spanCount) {
		part := token.Span{Start: token.Min + i*width, End: token.Min + (i+1)*width}
		if int(i) == t.spanCount-1 {
			part.End = token.Max
		}
		if part = part.Intersect(span); !part.Empty() {
			spans = append(spans, part)
		}
	}
	return spans
}

func (t *pagedTable) Read(read *partition.Read, done func(partition.Page, error)) {
	if t.reads.Add(1) == t.failAt {
		done(partition.Page{}, cqlerr.New(cqlerr.ReadTimeout, "no answer"))
		return
	}
	short := *read
	short.Limit = plan.Tighter(read.Limit, t.pageRows)
	var collector eval.Collector
	collector.Reset(t.table, &short, 1, nil)
	for _, p := range t.partitions {
		wanted := bytes.Equal(p.key, read.Key) || read.Key == nil && read.Span.Contains(token.Of(p.key))
		if !wanted || read.After != nil && token.Of(p.key) < token.Of(read.After.Key) {
			continue
		}
		step := collector.BeginPartition(p.key, p.static)
		for i := 0; i < len(p.rows) && step == eval.Continue; i++ {
			if read.Reverse {
				step = collector.Row(&p.rows[len(p.rows)-1-i])
			} else {
				step = collector.Row(&p.rows[i])
			}
		}
		if step == eval.Stop || collector.EndPartition() == eval.Stop {
			break
		}
	}
	page, err := collector.Page()
	t.given.Add(int64(page.Count))
	done(page, err)
	clear(page.Rows) // The page was only lent.
}

func (t *pagedTable) session(tb testing.TB) *Session {
	delta := schema.Empty().NewDelta()
	delta.Keyspaces = []*schema.Keyspace{{Name: t.table.Keyspace}}
	delta.PutTable(*t.table)
	catalog, err := schema.Empty().Apply(delta)
	if err != nil {
		tb.Fatal(err)
	}
	t.table = catalog.TableByID(t.table.ID)
	e := New(t, pagedCatalog{catalog: catalog}, nil)
	tb.Cleanup(e.Close)
	session := e.NewSession(netip.AddrPort{})
	session.keyspace.Store(&t.table.Keyspace)
	return session
}

type pagedCatalog struct {
	cluster.Catalog
	catalog *schema.Catalog
}

func (c pagedCatalog) Schema() *schema.Catalog { return c.catalog }

// selectPage returns one page, with each row as text.
func selectPage(session *Session, text string, options Options) (rows []string, state []byte, err error) {
	done := make(chan error, 1)
	session.Query(&Call{Options: options, Done: func(result *Result, err error) {
		if err == nil {
			state = slices.Clone(result.PagingState)
			page := partition.Page{Rows: result.Rows, Count: result.Count}
			for row := range page.All(len(result.Columns)) {
				cells := make([]string, len(row))
				for i, value := range row {
					cells[i] = result.Columns[i].Type.Literal(value[:min(len(value), 64)])
				}
				rows = append(rows, strings.Join(cells, ","))
			}
		}
		done <- err
	}}, text)
	err = <-done
	return rows, state, err
}

// selectPages joins all the pages, and ensures that each but the last is full.
func selectPages(t *testing.T, session *Session, text string, pageSize int) (all []string) {
	t.Helper()
	options := Options{Consistency: partition.One, PageSize: pageSize}
	for {
		rows, state, err := selectPage(session, text, options)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if pageSize > 0 && len(rows) > pageSize || state != nil && len(rows) != pageSize {
			t.Fatalf("%s: a page of %d rows at page size %d", text, len(rows), pageSize)
		}
		if all = append(all, rows...); state == nil {
			return all
		}
		options.PagingState = state
	}
}

// The partitions of mixedPagedTable come in the order 5 10 13 11 1 8 0 2 4 15 7 6 9 14 12 3.
var selectCases = []struct{ text, want string }{
	{"SELECT a, b FROM t WHERE p = 5", "0,0 0,1 0,2 1,0 1,1"},
	{"SELECT a + b FROM t WHERE p = 6 ORDER BY a DESC LIMIT 4", "3 2 1 2"},
	{"SELECT a, b FROM t WHERE p = 6 AND b IN (0, 2) PER PARTITION LIMIT 3 ALLOW FILTERING", "0,0 0,2 1,0"},
	{"SELECT a, s FROM t WHERE p = 7", "null,7"},
	{"SELECT a, s FROM t WHERE p = 7 AND a > 0", ""},
	{"SELECT p, b FROM t WHERE p IN (9, 0, 7, 2, 9)", "2,0 2,1 7,null 9,0 9,1"},
	{"SELECT p FROM t WHERE p IN (1, 2, 3, 4, 5, 6, 11) AND a = 1 AND b = 0 LIMIT 3", "4 5 6"},
	{"SELECT p FROM t WHERE p IN ()", ""},
	{"SELECT p FROM t LIMIT 10", "5 5 5 5 5 10 10 10 13 13"},
	{"SELECT p FROM t WHERE token(p) > token(15) PER PARTITION LIMIT 2", "7 6 6 9 9 12 12 3 3"},
	{"SELECT p FROM t WHERE a = 1 AND b = 1 ALLOW FILTERING", "5 13 6 12"},
	{"SELECT DISTINCT p FROM t", "5 10 13 11 1 8 2 4 15 7 6 9 12 3"},
	{"SELECT count(*), count(a), max(b), p FROM t", "44,43,2,5"},
	{"SELECT sum(a + 1) FROM t WHERE p IN (5, 6) LIMIT 1", "16"},
	{"SELECT p, count(*) FROM t WHERE p = 0", "null,0"},
	{"SELECT p, count(*) FROM t WHERE p = 0 GROUP BY p", ""},
	{"SELECT p, count(*) FROM t WHERE token(p) > token(2) GROUP BY p", "4,4 15,1 7,1 6,6 9,2 12,5 3,3"},
	{"SELECT p, a, count(*) FROM t GROUP BY p, a LIMIT 5", "5,0,3 5,1,2 10,0,3 13,0,3 13,1,3"},
	{"SELECT p, a, b FROM t WHERE p IN (1, 6, 7, 12) GROUP BY p, a, b PER PARTITION LIMIT 2", "1,0,0 6,0,0 6,0,1 7,null,null 12,0,0 12,0,1"},
	{"SELECT a, b, count(*) FROM t WHERE p = 5 GROUP BY a ORDER BY a DESC", "1,1,2 0,2,3"},
}

func TestSelectIgnoresHowRowsArePaged(t *testing.T) {
	for _, spanCount := range []int{1, 3, 40} {
		for _, pageRows := range []int{0, 1, 2} {
			table := mixedPagedTable()
			table.spanCount, table.pageRows = spanCount, pageRows
			session := table.session(t)
			for _, c := range selectCases {
				for _, pageSize := range []int{0, 1, 2, 3, 5, 100} {
					if got := strings.Join(selectPages(t, session, c.text, pageSize), " "); got != c.want {
						t.Fatalf("%s\n%d spans, replica pages of %d, client pages of %d:\ngot  %s\nwant %s",
							c.text, spanCount, pageRows, pageSize, got, c.want)
					}
				}
			}
		}
	}
}

func TestSelectSortsAcrossPartitions(t *testing.T) {
	session := mixedPagedTable().session(t)
	for text, want := range map[string]string{
		"SELECT p, b FROM t WHERE p IN (2, 3, 7) ORDER BY a, b":                          "7,null 2,0 3,0 2,1 3,1 3,2",
		"SELECT p FROM t WHERE p IN (2, 4, 5) ORDER BY a DESC, b DESC LIMIT 3":           "5 4 5",
		"SELECT p, count(*) FROM t WHERE p IN (3, 4) GROUP BY p ORDER BY a DESC LIMIT 1": "4,4",
		"SELECT count(*) FROM t WHERE p IN (3, 4) ORDER BY a DESC LIMIT 1":               "7",
	} {
		if got := strings.Join(selectPages(t, session, text, 0), " "); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestSelectRefusesOptions(t *testing.T) {
	session := mixedPagedTable().session(t)
	_, otherState, _ := selectPage(session, "SELECT * FROM t WHERE p = 5", Options{Consistency: partition.One, PageSize: 1})
	for words, options := range map[string]Options{
		"only for writes":      {Consistency: partition.Any},
		"covers one partition": {Consistency: partition.Serial},
		"Cannot page":          {Consistency: partition.One, PageSize: 10},
		"Invalid value":        {Consistency: partition.One, PagingState: []byte("page 2")},
		"another query":        {Consistency: partition.One, PagingState: otherState},
	} {
		_, _, err := selectPage(session, "SELECT * FROM t WHERE p IN (1, 2) ORDER BY a", options)
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want an error with %q", err, words)
		}
	}
}

func TestSelectSurvivesDamagedPagingStates(t *testing.T) {
	session, random := mixedPagedTable().session(t), rand.New(rand.NewPCG(1, 1))
	for _, c := range selectCases {
		options := Options{Consistency: partition.One, PageSize: 1}
		_, state, _ := selectPage(session, c.text, options)
		for round := 0; round < 200 && state != nil; round++ {
			options.PagingState = slices.Clone(state)
			options.PagingState[random.IntN(len(state))] = byte(random.Uint32())
			if round%4 == 0 {
				options.PagingState = options.PagingState[:random.IntN(len(state))]
			}
			rows, _, err := selectPage(session, c.text, options)
			if len(rows) > 1 || err != nil && cqlerr.From(err).Code == cqlerr.ServerError {
				t.Fatalf("%s with state %x: got %v, %v", c.text, options.PagingState, rows, err)
			}
		}
	}
}

func TestSelectReportsEveryFailedRead(t *testing.T) {
	for failAt := range int64(20) {
		table := mixedPagedTable()
		table.spanCount, table.pageRows, table.failAt = 12, 2, failAt+1
		_, _, err := selectPage(table.session(t), "SELECT count(*) FROM t", Options{Consistency: partition.One})
		if known, ok := errors.AsType[*cqlerr.Error](err); !ok || known.Code != cqlerr.ReadTimeout {
			t.Fatalf("read %d failed, and the query gave %v", failAt+1, err)
		}
	}
}

func TestSelectBoundsItsResult(t *testing.T) {
	const rowBytes = 1 << 20
	session := newPagedTable(1, func(int) int { return 2 + maxResultBytes/rowBytes }, make([]byte, rowBytes)).session(t)
	rows, state, err := selectPage(session, "SELECT v FROM t WHERE p = 0", Options{Consistency: partition.One, PageSize: 5000})
	if err != nil || state == nil || len(rows) > 2*maxPageBytes/rowBytes {
		t.Errorf("got %d rows, state %x and %v; want a short page", len(rows), state, err)
	}
	if _, _, err = selectPage(session, "SELECT v FROM t", Options{Consistency: partition.One}); err == nil || !strings.Contains(err.Error(), "in pages") {
		t.Errorf("got %v, want the advice to page", err)
	}
}

func TestSelectScanReadsLittleMoreThanItReturns(t *testing.T) {
	table := newPagedTable(1000, func(int) int { return 3 }, []byte{1})
	table.spanCount = 12
	rows := selectPages(t, table.session(t), "SELECT p FROM t", 100)
	if given := table.given.Load(); len(rows) != 3000 || given > 3600 {
		t.Errorf("replicas gave %d rows for a result of %d", given, len(rows))
	}
}

// onePage answers every read with the same row.
type onePage struct {
	cluster.Partitions
	page partition.Page
}

func (o *onePage) Read(_ *partition.Read, done func(partition.Page, error)) { done(o.page, nil) }

func BenchmarkSelectOneRow(b *testing.B) {
	session, replica := mixedPagedTable().session(b), &onePage{}
	replica.page.AppendRow(make([]byte, 200))
	session.engine.partitions = replica
	prepared, err := session.Prepare("SELECT v FROM t WHERE p = ? AND a = ? AND b = ?", "")
	if err != nil {
		b.Fatal(err)
	}
	one := types.EncodeInt(1)
	call := &Call{Consistency: partition.One, PageSize: 5000, Values: [][]byte{one, one, one}}
	call.Done = func(result *Result, err error) {
		if err != nil || result.Count != 1 {
			b.Fatal(result, err)
		}
	}
	b.ReportAllocs()
	for b.Loop() {
		session.Execute(call, prepared.ID)
	}
}
