package engine

import (
	"cmp"
	"sync"

	"flotilla/cql/partition"
)

// lane reads one partition or span of a pageStream. It needs no goroutine: each reply sends the next read.
type lane struct {
	stream *pageStream
	read   partition.Read

	// asked is set while page and err hold an answer, or will when fetching is done.
	asked    bool
	fetching sync.WaitGroup
	page     partition.Page
	err      error

	limit int
	// after is where the page begins. The fetch borrows read.After.
	after *partition.Position
}

// fetch starts to string a replica's pages together, which may be short or empty, until they are worth handing over.
func (l *lane) fetch(limit int) {
	l.asked, l.page, l.err, l.limit, l.after = true, partition.Page{}, nil, limit, l.read.After
	l.fetching.Add(1)
	l.readMore()
}

func (l *lane) readMore() {
	defer func() {
		if cause := recover(); cause != nil {
			l.finish(panicError(cause))
		}
	}()
	if err := l.stream.ctx.Err(); err != nil {
		l.finish(err)
		return
	}
	l.read.Limit = max(l.limit-l.page.Count, 0)
	l.stream.call.read(&l.read, l.take)
}

func (l *lane) take(page partition.Page, err error) {
	joined := &l.page
	if err = cmp.Or(err, l.stream.share.change(len(page.Rows))); err == nil {
		joined.Rows, joined.Count = append(joined.Rows, page.Rows...), joined.Count+page.Count
		joined.Next = clonePosition(page.Next)
	}
	if err != nil || joined.Next == nil || l.limit > 0 && joined.Count >= l.limit || len(joined.Rows) >= joinedPageBytes {
		l.finish(err)
		return
	}
	l.read.After = joined.Next
	l.readMore()
}

func (l *lane) finish(err error) {
	l.err, l.read.After = err, l.after
	l.fetching.Done()
}
