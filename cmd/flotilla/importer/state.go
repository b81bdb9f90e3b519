package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	pb "flotilla/api/flotillav1"
	"flotilla/api/token"
)

// The ring is cut into this many pieces, whatever a table's size. Each remembers how far it has come.
const pieces = 64

func pieceSpan(i int) token.Span {
	const width = 1 << 64 / pieces
	span := token.Span{Start: token.Min + token.Token(i)*width, End: token.Max} // the sum wraps into range
	if i < pieces-1 {
		span.End = span.Start + width
	}
	return span
}

// mark is how far a piece has come, and what was found up to there.
type mark struct {
	Through token.Token `json:"through"`
	Rows    int64       `json:"rows,omitempty"`
	// Bare counts the rows that have only a key.
	Bare        int64 `json:"bare,omitempty"`
	Differences int64 `json:"differences,omitempty"`
}

type marks [pieces]mark

func firstMarks() (first marks) {
	for i := range first {
		first[i].Through = pieceSpan(i).Start
	}
	return first
}

// tally counts rows in token order. Its safe mark ends before the present partition, which may go on.
type tally struct{ mark, safe mark }

func newTally(from mark) *tally { return &tally{from, from} }

func (t *tally) enter(at token.Token) {
	if at != t.mark.Through {
		t.safe = t.mark
		t.safe.Through, t.mark.Through = at-1, at
	}
}

func (t *tally) finish(end token.Token) mark {
	t.mark.Through = end
	return t.mark
}

// state is the progress of all tables, as JSON in a file.
type state struct {
	path   string
	mu     sync.Mutex
	Tables map[string]*tableState `json:"tables"`
}

type tableState struct {
	// Between names the table on both sides. A table that was made anew or truncated here starts over.
	Between string `json:"between"`
	Copied  marks  `json:"copied"`
}

func loadState(path string) (*state, error) {
	s := &state{path: path}
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		s.Tables = map[string]*tableState{}
		return s, nil
	} else if err != nil {
		return nil, err
	}
	if json.Unmarshal(encoded, s) != nil || s.Tables == nil {
		return nil, fmt.Errorf("%s is not the progress of an import: remove it to start over, or name another with --state", path)
	}
	return s, nil
}

func (s *state) table(table *sourceTable) (_ *tableState, resumed bool) {
	between := fmt.Sprint(table.id, " ", table.target.UUID, " ", table.target.ID)
	if saved := s.Tables[table.String()]; saved != nil && saved.Between == between {
		return saved, true
	}
	fresh := &tableState{Between: between, Copied: firstMarks()}
	s.Tables[table.String()] = fresh
	return fresh, false
}

func (s *state) set(place *mark, to mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*place = to
}

func (s *state) sum(of *marks) (total mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range of {
		total.Rows, total.Bare, total.Differences = total.Rows+m.Rows, total.Bare+m.Bare, total.Differences+m.Differences
	}
	return total
}

// progress guesses the number of rows from the share of the ring that is done.
func (s *state) progress(step string, of *marks) *pb.Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	sofar, share := &pb.Progress{Step: step}, 0.0
	for i, m := range of {
		sofar.Done, share = sofar.Done+m.Rows, share+float64(m.Through-pieceSpan(i).Start)/(1<<64)
	}
	if sofar.Done > 0 && share > 0 {
		sofar.Total = int64(min(float64(sofar.Done)/share, 1e15))
	}
	return sofar
}

func (s *state) save() error {
	s.mu.Lock()
	encoded, err := json.Marshal(s)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(s.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		_, err = file.Write(encoded)
		err = errors.Join(err, file.Sync(), file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot keep the progress (choose a place with --state): %w", err)
	}
	return os.Rename(file.Name(), s.path)
}

// forget drops the tables that are done, and the file if it has no others.
func (s *state) forget(done []*TableReport) error {
	for _, table := range done {
		delete(s.Tables, table.Name)
	}
	if len(s.Tables) > 0 {
		return s.save()
	}
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
