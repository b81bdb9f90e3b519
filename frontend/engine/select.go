package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/plan"
	"flotilla/cql/syntax"
)

// selectStatement is SELECT.
type selectStatement struct {
	plan *plan.Select
	sig  Signature
	// passThrough says that the rows of a replica's page are those of the result.
	passThrough bool
	// rowForRow says that each row that is read gives the next row of the result.
	rowForRow bool
	// sparse is what the last execution suggests of the next. It changes no answer.
	sparse atomic.Bool
}

func newSelect(s scope, tree *syntax.Select) (statement, error) {
	table, err := s.table(tree.Table)
	if err != nil {
		return nil, err
	}
	planned, err := plan.NewSelect(s.catalog, table, tree)
	if err != nil {
		return nil, err
	}
	return &selectStatement{
		plan:        planned,
		sig:         Signature{Variables: planned.Variables, PartitionKey: planned.KeyVariables, Columns: planned.Selection.Columns},
		passThrough: planned.Selection.PassThrough() && planned.Sorting == nil,
		rowForRow:   planned.Grouping == nil && planned.Sorting == nil && !planned.Selection.Aggregating(),
	}, nil
}

func (s *selectStatement) signature() *Signature { return &s.sig }

// selectRun is one execution of a SELECT, which answers with one page.
type selectRun struct {
	*selectStatement
	call  *Call
	query plan.Query
	// resume is where reading goes on, and holds what is left of LIMIT before this page.
	resume pagingState
	result resultRows

	// firstPageDone is r.takeFirstPage, kept because making it allocates.
	firstPageDone func(partition.Page, error)
}

var selectRuns = sync.Pool{New: func() any { return new(selectRun) }}

func (s *selectStatement) execute(call *Call) {
	r := selectRuns.Get().(*selectRun)
	r.selectStatement, r.call = s, call
	if err := r.bind(); err != nil {
		call.fail(err)
		return
	}
	if r.query.Read.Nearest != nil {
		call.background(r.readNearest)
		return
	}
	if !s.rowForRow || len(r.query.Keys) != 1 {
		call.background(r.readAll)
		return
	}
	// Most reads are answered by one page of one partition, and those need no goroutine.
	if r.firstPageDone == nil {
		r.firstPageDone = r.takeFirstPage
	}
	read, key := &r.query.Read, r.query.Keys[0]
	read.Key, read.Token, read.After, read.Limit = key.Bytes, key.Token, r.resume.after, r.rowsWanted()
	call.read(read, r.firstPageDone)
}

func (r *selectRun) bind() error {
	call, query := r.call, &r.query
	if call.Consistency == partition.Any {
		return cqlerr.Invalidf("The consistency level ANY is only for writes: read at ONE or above")
	}
	if err := r.plan.Bind(query, call.Values); err != nil {
		return err
	}
	if call.Consistency.IsSerial() && len(query.Keys) > 1 {
		return cqlerr.Invalidf("A read at %s covers one partition: read each on its own, or at QUORUM", call.Consistency)
	}
	needsPages := len(query.Keys) > 0 || query.ReadsOnlyStatics || r.plan.Grouping != nil || r.plan.AggregatesAll()
	if r.plan.Sorting != nil && call.PageSize > 0 && needsPages {
		return cqlerr.Invalidf("Cannot page a query that has both ORDER BY and IN on the partition key: " +
			"turn paging off for it, or drop ORDER BY and sort in the client")
	}
	if r.plan.Warning != "" {
		call.warn("%s", r.plan.Warning)
	}
	query.Read.Consistency, r.resume.remaining = call.Consistency, query.Limit
	if len(call.PagingState) == 0 || r.plan.AggregatesAll() {
		return nil
	}
	if err := r.resume.decode(call.PagingState); err != nil {
		return err
	}
	return r.resume.narrow(query)
}

// rowsWanted returns how many more rows this page can take, or 0 for any number. The page must not be full.
func (r *selectRun) rowsWanted() int {
	if r.plan.Sorting != nil {
		return 0
	}
	return max(plan.Tighter(r.resume.remaining, max(r.call.PageSize, 0))-r.result.count, 0)
}

// full reports whether the page has all the rows that it may have.
func (r *selectRun) full() bool {
	if r.plan.Sorting != nil || r.result.count == 0 {
		return false
	}
	paged := r.call.PageSize > 0
	return r.result.count == r.resume.remaining || paged && (r.result.count == r.call.PageSize || r.result.size() >= maxPageBytes)
}

func (r *selectRun) takeFirstPage(page partition.Page, err error) {
	call := r.call
	defer call.guard().catch()
	complete := page.Next == nil || page.Next.PartitionDone
	if err == nil && r.passThrough && (complete || page.Count == r.query.Read.Limit && page.Count > 0) {
		r.result.count = page.Count
		r.finishWith(page.Rows, page.Next, complete)
		return
	}
	if err == nil {
		err = r.addRows(page)
	}
	switch {
	case err != nil:
		call.fail(err)
	case complete || r.full():
		r.finishWith(r.result.rows, page.Next, complete)
	default:
		r.resume.after = clonePosition(page.Next)
		call.background(r.readAll)
	}
}

func (r *selectRun) finishWith(rows []byte, next *partition.Position, complete bool) {
	r.resume.after = next
	r.call.finish(r.answer(rows, complete))
	r.recycle()
}

// recycle returns r to the pool, unless it has grown too large to keep around.
func (r *selectRun) recycle() {
	const mostKeptBytes = 64 << 10
	if cap(r.result.rows) > mostKeptBytes || len(r.query.Read.Slices) > 1 {
		return
	}
	r.query.Reset()
	r.result.reset()
	r.selectStatement, r.call, r.resume = nil, nil, pagingState{}
	selectRuns.Put(r)
}

// answer returns the result. Unless it is complete, the next page starts at r.resume.
func (r *selectRun) answer(rows []byte, complete bool) Result {
	result := Result{Kind: Rows, Columns: r.sig.Columns, Rows: rows, Count: r.result.count}
	if next := r.resume; !complete && next.remaining != result.Count {
		next.remaining = max(next.remaining-result.Count, 0)
		result.PagingState = next.encode()
	}
	return result
}

// readAll reads until the page is full or the rows run out. It blocks.
func (r *selectRun) readAll(ctx context.Context) (Result, error) {
	pages := newPageStream(ctx, r)
	defer pages.close()
	var complete bool
	var err error
	switch {
	case r.plan.Grouping != nil:
		complete, err = r.readGroups(pages)
	case r.plan.AggregatesAll():
		complete, err = true, r.readAggregate(pages)
	default:
		complete, err = r.readRows(pages)
	}
	if err != nil {
		return Result{}, err
	}
	if sparse := len(r.call.PagingState) == 0 && pages.wasSparse(); sparse != pages.sparse && len(r.query.Keys) == 0 {
		r.sparse.Store(sparse)
	}
	if r.plan.Sorting != nil {
		r.result.sort(r.plan.Sorting, r.query.Limit)
	}
	return r.answer(r.result.rows, complete), nil
}

func (r *selectRun) readRows(pages *pageStream) (complete bool, err error) {
	for pages.more() && !r.full() {
		page, err := pages.next(r.rowsWanted())
		if err != nil {
			return false, err
		}
		if r.passThrough && r.result.count == 0 {
			err = r.result.added(page.Rows, page.Count) // the page is ours, so it need not be copied
		} else {
			err = r.addRows(page)
		}
		if err != nil {
			return false, err
		}
	}
	r.resume.place = pages.reached
	return !pages.more(), nil
}

// addRows adds a row to the result for each row of a page.
func (r *selectRun) addRows(page partition.Page) error {
	if r.passThrough {
		return r.result.added(append(r.result.rows, page.Rows...), page.Count)
	}
	row, rest := r.result.rowBuffer(len(r.query.Read.Outputs)), page.Rows
	for range page.Count {
		rest = partition.CutRow(rest, row)
		r.noteSortKey(row)
		rows, err := r.plan.Selection.AppendRow(r.result.rows, &r.query.Env, row)
		if err != nil {
			return err
		}
		if err := r.result.added(rows, 1); err != nil {
			return err
		}
	}
	return nil
}

// noteSortKey records the outputs by which the next row of the result will be sorted.
func (r *selectRun) noteSortKey(row [][]byte) {
	if r.plan.Sorting != nil {
		r.result.willSort(r.plan.Sorting.Key(row))
	}
}
