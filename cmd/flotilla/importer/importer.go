// Package importer copies a running Cassandra into a cluster, and compares the two.
//
// Each cell is sent with its own write time and expiry, and each counter as its value, never as an increment. So any
// part may be copied twice, and resuming needs only a lower bound of the progress.
package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	pb "flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/cql/schema"
)

const saveEvery = 500 * time.Millisecond

// Config describes an import.
type Config struct {
	Source SourceConfig
	Target grpc.ClientConnInterface
	// Names are keyspaces and tables, as KEYSPACE or KEYSPACE.TABLE. None means all that users made.
	Names                         []string
	Parallel                      int
	StatePath                     string
	SkipVerify, OverwriteCounters bool
	// Progress is called on Run's goroutine.
	Progress func(*pb.Progress)
}

// Report is what an import did.
type Report struct {
	Tables  []*TableReport `json:"tables"`
	LeftOut []LeftOut      `json:"not_carried"`
	Notes   []string       `json:"notes"`
}

// TableReport is what became of one table.
type TableReport struct {
	Name        string `json:"name"`
	Rows        int64  `json:"rows"`
	Verified    bool   `json:"verified"`
	Differences int64  `json:"differences"`
	// Examples describe the first few differences.
	Examples []string `json:"examples,omitempty"`
}

// LeftOut is a part of the schema that was not copied.
type LeftOut struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// Failure is nil if all the rows arrived.
func (r *Report) Failure() (failure error) {
	if slices.ContainsFunc(r.LeftOut, func(left LeftOut) bool { return left.Kind == kindTable }) {
		failure = errors.New("some tables were not copied: create them here yourself and import again, or name only the others")
	}
	if slices.ContainsFunc(r.Tables, func(table *TableReport) bool { return table.Differences > 0 }) {
		failure = errors.Join(failure, errors.New("the copy differs from Cassandra. If that took writes meanwhile, stop them and import again, "+
			"which copies the parts that differ. Deletes are not carried over: TRUNCATE a table here to start it afresh"))
	}
	return failure
}

type importer struct {
	Config
	source *source
	backup pb.BackupServiceClient
	state  *state
	report Report
}

// job is one table on both sides.
type job struct {
	*scanner
	progress *tableState
	report   *TableReport
}

// Run imports. Its error means that it stopped on the way, and the report's that it could not carry everything.
func Run(ctx context.Context, config Config) (*Report, error) {
	if config.Parallel < 1 || config.Parallel > pieces {
		return nil, fmt.Errorf("--parallel must be from 1 to %d", pieces)
	}
	m := &importer{Config: config, backup: pb.NewBackupServiceClient(config.Target)}
	m.report = Report{Tables: []*TableReport{}, LeftOut: []LeftOut{}, Notes: []string{}}
	var err error
	if m.state, err = loadState(config.StatePath); err != nil {
		return nil, err
	}
	if m.source, err = connect(ctx, config.Source); err != nil {
		return nil, err
	}
	defer m.source.session.Close()
	if err := m.run(ctx); err != nil {
		return nil, err
	}
	if m.report.Failure() != nil {
		return &m.report, m.state.save()
	}
	return &m.report, m.state.forget(m.report.Tables)
}

func (m *importer) run(ctx context.Context) error {
	m.Progress(&pb.Progress{Step: "Copying the schema"})
	tables, derived, err := m.copySchema(ctx)
	if err != nil {
		return err
	}
	var jobs []*job
	for _, table := range tables {
		j, err := m.newJob(ctx, table)
		if err != nil {
			return err
		}
		jobs = append(jobs, j)
	}
	for _, j := range jobs {
		if err := m.eachPiece(ctx, "Copying", j, &j.progress.Copied, m.copyPiece); err != nil {
			return err
		}
		copied := m.state.sum(&j.progress.Copied)
		if j.report.Rows = copied.Rows; copied.Bare > 0 {
			m.note("%s has rows with only a key (%d), whose write time and TTL Cassandra does not tell. %s", j.table, copied.Bare, j.bareRowsGet())
		}
	}
	// Building these afterwards is faster than keeping them up.
	for _, e := range derived {
		m.Progress(&pb.Progress{Step: "Creating " + e.String()})
		if err := m.create(ctx, e); err != nil {
			return err
		}
	}
	for _, j := range jobs {
		if !m.SkipVerify {
			if err := m.verify(ctx, j); err != nil {
				return err
			}
		}
	}
	m.report.Notes = append(m.report.Notes, m.source.limits()...)
	return nil
}

func (m *importer) note(format string, args ...any) {
	m.report.Notes = append(m.report.Notes, fmt.Sprintf(format, args...))
}

func (m *importer) newJob(ctx context.Context, table *sourceTable) (*job, error) {
	j := &job{scanner: newScanner(m.source, table), report: &TableReport{Name: table.String()}}
	m.report.Tables = append(m.report.Tables, j.report)
	var resumed bool
	if j.progress, resumed = m.state.table(table); resumed {
		m.Progress(&pb.Progress{Step: "Resuming " + table.String() + " from " + m.StatePath})
		return j, nil
	}
	if !table.target.IsCounter() || m.OverwriteCounters {
		return j, nil
	}
	for _, err := range m.exported(ctx, table.target, token.Ring) {
		if err == nil {
			err = fmt.Errorf("%s already holds counters here, and importing would undo their increments: "+
				"name only the other tables, or add --overwrite-counters", table)
		}
		return nil, err
	}
	return j, nil
}

// pieceWork goes through what is left of a piece, from a mark on. It reports marks that can be resumed from.
type pieceWork func(ctx context.Context, j *job, from mark, end token.Token, reached func(mark)) error

// eachPiece works on a table's pieces in parallel, and meanwhile shows and saves the progress.
func (m *importer) eachPiece(ctx context.Context, doing string, j *job, marks *marks, work pieceWork) error {
	if err := m.state.save(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(m.Parallel)
		for i, from := range *marks {
			if end := pieceSpan(i).End; from.Through < end {
				group.Go(func() error { return work(ctx, j, from, end, func(at mark) { m.state.set(&marks[i], at) }) })
			}
		}
		done <- group.Wait()
	}()
	for ticks := time.Tick(saveEvery); ; {
		m.Progress(m.state.progress(doing+" the rows of "+j.table.String(), marks))
		select {
		case err := <-done:
			if saveErr := m.state.save(); err == nil {
				return saveErr
			}
			return err
		case <-ticks:
			if err := m.state.save(); err != nil {
				return err
			}
		}
	}
}

// copyPiece reports a page once it is committed.
func (m *importer) copyPiece(ctx context.Context, j *job, from mark, end token.Token, reached func(mark)) error {
	count := newTally(from)
	for blocks, err := range j.pages(ctx, token.Span{Start: from.Through, End: end}, count) {
		if err == nil {
			err = m.load(ctx, j.table.target, blocks)
		}
		if err != nil {
			return err
		}
		reached(count.safe)
	}
	reached(count.finish(end))
	return nil
}

func (m *importer) load(ctx context.Context, table *schema.Table, blocks [][]byte) error {
	const messageBytes = 1 << 20
	if len(blocks) == 0 {
		return nil
	}
	stream, err := m.backup.Load(ctx)
	if err != nil {
		return err
	}
	for data := range slices.Chunk(slices.Concat(blocks...), messageBytes) {
		if stream.Send(&pb.LoadRequest{TableId: uint32(table.ID), Data: data}) != nil {
			break // the answer says why
		}
	}
	_, err = stream.CloseAndRecv()
	return err
}
