package engine

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"flotilla/cql/cqlerr"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/frontend/access"
)

// StatementID names a prepared statement. It depends only on the text and the keyspace in which it was
// prepared, so it is the same on every node and after a restart.
type StatementID []byte

const (
	idBytes = 16
	// Tens of thousands of ordinary statements fit. Only an application that prepares its values as text fills it.
	preparedCacheBytes = 32 << 20
	// One statement may not push out most of the others.
	maxPreparedBytes = preparedCacheBytes / 4
)

// Prepared is a prepared statement, as planned on one version of the schema.
type Prepared struct {
	ID StatementID
	*Signature
	// ColumnsID changes whenever Columns does.
	ColumnsID []byte
	// Reshaped means that Columns has changed under this ID, so some clients may still go by the old ones.
	Reshaped bool

	keyspace, text string
	plan           guarded
	version        schema.Version
	// outdated marks a statement that its clients must prepare again, as its signature changed.
	outdated bool
	used     atomic.Bool
}

// Prepare plans a statement and keeps the plan. keyspace, unless empty, stands in for the session's.
func (s *Session) Prepare(text, keyspace string) (prepared *Prepared, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			prepared, err = nil, panicError(cause)
		}
	}()
	if err := s.user.Check(access.LoggedIn); err != nil {
		return nil, err
	}
	if keyspace == "" {
		keyspace = s.Keyspace()
	}
	if prepared, err = s.engine.prepare(text, keyspace); err != nil {
		return nil, err
	}
	s.engine.prepared.put(prepared)
	return prepared, nil
}

func (e *Engine) prepare(text, keyspace string) (*Prepared, error) {
	tree, err := syntax.Parse(text)
	if err != nil {
		return nil, err
	}
	scope := e.scope(keyspace)
	planned, err := scope.plan(tree)
	if err != nil {
		return nil, err
	}
	p := &Prepared{
		Signature: planned.statement.signature(), keyspace: keyspace, text: text, plan: planned, version: scope.catalog.Version,
	}
	if p.bytes() > maxPreparedBytes {
		return nil, cqlerr.Invalidf("The statement, of %d bytes, is too large to prepare: bind its values instead of "+
			"writing them into the text", len(text))
	}
	// A driver prepares again on whichever connection it likes, and insists on the same id. So the session's
	// keyspace counts only if the statement leans on it.
	if namesItsKeyspaces(tree) {
		keyspace = ""
	}
	id := sha256.Sum256([]byte(keyspace + "\x00" + text))
	p.ID, p.ColumnsID = id[:idBytes], columnsID(p.Columns)
	if old := e.prepared.get(p.ID); old != nil {
		p.Reshaped = old.Reshaped || !bytes.Equal(old.ColumnsID, p.ColumnsID)
	}
	return p, nil
}

func namesItsKeyspaces(tree syntax.Statement) bool {
	switch tree := tree.(type) {
	case *syntax.Select:
		return tree.Table.Keyspace != ""
	case syntax.Modifier:
		return tree.Common().Table.Keyspace != ""
	case *syntax.Batch:
		return !slices.ContainsFunc(tree.Statements, func(m syntax.Modifier) bool { return !namesItsKeyspaces(m) })
	default:
		return false
	}
}

func columnsID(columns []Column) []byte {
	hash := sha256.New()
	for _, column := range columns {
		fmt.Fprintf(hash, "%q %s\n", column.Name, column.Type.ClassName())
	}
	return hash.Sum(nil)[:idBytes]
}

// lookUp returns a prepared statement, planned on the current schema. Clients notice a schema change only if
// it alters the statement's signature.
func (e *Engine) lookUp(id StatementID) (*Prepared, error) {
	p := e.prepared.get(id)
	if p != nil && !p.outdated && p.version != e.catalog.Schema().Version {
		p = e.replan(p)
		e.prepared.put(p)
	}
	if p == nil || p.outdated {
		err := cqlerr.New(cqlerr.Unprepared, "Prepared query with ID %x not found on this node: prepare it again", []byte(id))
		err.StatementID = id
		return nil, err
	}
	if !p.used.Load() {
		p.used.Store(true)
	}
	return p, nil
}

func (e *Engine) replan(old *Prepared) *Prepared {
	p, err := e.prepare(old.text, old.keyspace)
	if err == nil && sameColumns(p.Variables, old.Variables) && sameColumns(p.Columns, old.Columns) {
		return p
	}
	return &Prepared{
		ID: old.ID, Signature: old.Signature, ColumnsID: old.ColumnsID, Reshaped: old.Reshaped, text: old.text, outdated: true,
	}
}

// bytes estimates the memory that the plan holds.
func (p *Prepared) bytes() int {
	constantBytes := 0
	switch s := p.plan.statement.(type) {
	case *selectStatement:
		constantBytes = s.plan.ConstantBytes
	case *writeStatement:
		constantBytes = s.plan.ConstantBytes
	}
	return 512 + max(8*len(p.text), constantBytes) + 128*(len(p.Variables)+len(p.Columns))
}

// preparedCache holds at most preparedCacheBytes of statements.
type preparedCache struct {
	mutex      sync.RWMutex
	statements map[[idBytes]byte]*Prepared
	bytes      int
}

func (c *preparedCache) get(id StatementID) *Prepared {
	if len(id) != idBytes {
		return nil
	}
	c.mutex.RLock()
	p := c.statements[[idBytes]byte(id)]
	c.mutex.RUnlock()
	return p
}

func (c *preparedCache) put(p *Prepared) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.statements == nil {
		c.statements = map[[idBytes]byte]*Prepared{}
	}
	id := [idBytes]byte(p.ID)
	c.remove(id)
	c.bytes += p.bytes()
	// Maps iterate from a random place, which makes this a clock: a statement in use gets a second chance.
	for c.bytes > preparedCacheBytes {
		for id, other := range c.statements {
			if !other.used.Swap(false) {
				c.remove(id)
				break
			}
		}
	}
	p.used.Store(true)
	c.statements[id] = p
}

func (c *preparedCache) remove(id [idBytes]byte) {
	if p := c.statements[id]; p != nil {
		c.bytes -= p.bytes()
		delete(c.statements, id)
	}
}
